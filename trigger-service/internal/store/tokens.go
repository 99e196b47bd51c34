package store

import (
	"errors"
	"time"
)

// Token is a credential. Only the hash of its secret is stored.
type Token struct {
	Hash      []byte
	Name      string
	Role      string
	Jobs      string
	Owner     string
	CreatedAt time.Time
	ExpiresAt *time.Time
}

// ErrTokenExists means that another token has the name.
var ErrTokenExists = errors.New("a token with that name exists")

// CreateToken stores a new token.
func (tx *Tx) CreateToken(t *Token) error {
	err := tx.db.Create(t).Error
	if errorNumber(err) == errDuplicateKey {
		return ErrTokenExists
	}
	return err
}

// TokenHashed finds the token that has a hash and has not expired, or returns nil.
func (tx *Tx) TokenHashed(hash []byte) (*Token, error) {
	var tokens []*Token
	if err := tx.db.Where("hash = ? AND (expires_at IS NULL OR expires_at > ?)", hash, tx.Now()).Find(&tokens).Error; err != nil || len(tokens) == 0 {
		return nil, err
	}
	return tokens[0], nil
}

// Tokens lists the tokens that have not expired, by name, after a name.
func (tx *Tx) Tokens(after string, most int) (tokens []Token, err error) {
	return tokens, tx.db.Where("name > ? AND (expires_at IS NULL OR expires_at > ?)", after, tx.Now()).Order("name").Limit(most).Find(&tokens).Error
}

// DeleteToken removes a token and reports whether there was one.
func (tx *Tx) DeleteToken(name string) (bool, error) {
	result := tx.db.Where("name = ?", name).Delete(&Token{})
	return result.RowsAffected > 0, result.Error
}
