package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// maxMinted is the longest life of an owner token that an operator makes.
const maxMinted = 24 * time.Hour

// CreateToken makes a token and returns its secret, which is not kept.
func (c *Caller) CreateToken(ctx context.Context, request resource.NewToken) (resource.Token, error) {
	if err := c.may(changeJobs); err != nil {
		return resource.Token{}, err
	}
	token, err := newToken(request, c.store.Now())
	if err != nil {
		return resource.Token{}, err
	}
	if c.may(administer) != nil {
		if err := c.limitMinted(token); err != nil {
			return resource.Token{}, err
		}
	}
	secret := "bfy_" + rand.Text()
	token.Hash = hash(secret)
	shown := showToken(*token)
	_, err = c.store.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.CreateToken(token); err != nil || request.Name == "" {
			return err
		}
		return tx.Audit(store.AuditEntry{Actor: c.token.Name, Action: "create", Owner: token.Owner, Object: "token " + token.Name, NewValue: wire.MustMarshal(shown)})
	})
	if errors.Is(err, store.ErrTokenExists) {
		err = conflict("a token named %s exists; revoke it first, or choose another name", token.Name)
	}
	shown.Secret = secret
	return shown, err
}

func newToken(request resource.NewToken, now time.Time) (*store.Token, error) {
	token := &store.Token{Name: request.Name, Role: request.Role, Jobs: request.Jobs, Owner: request.Owner, CreatedAt: now}
	problems := slices.Concat(job.CheckLabel("owner", request.Owner), job.CheckLabel("jobs", request.Jobs))
	if request.Owner != "" && request.ExpiresIn != "" {
		token.Name = cmp.Or(token.Name, "owner-"+strings.ToLower(rand.Text()))
	}
	if err := schemas.CheckName(token.Name); err != nil {
		problems.Addf("name", "%v", err)
	}
	if !slices.Contains(roles, request.Role) {
		problems.Addf("role", "%.40q is not one of %s", request.Role, strings.Join(roles, ", "))
	} else if request.Role == resource.Admin && request.Owner != "" {
		problems.Addf("role", "an owner's token is a viewer or an operator")
	}
	if _, err := path.Match(request.Jobs, ""); err != nil {
		problems.Addf("jobs", "%q is not a pattern such as billing.*", request.Jobs)
	}
	problems = append(problems, setExpiry(token, request.ExpiresIn)...)
	return token, invalid(problems)
}

func setExpiry(token *store.Token, expiresIn string) (problems definition.Problems) {
	if expiresIn == "" {
		return nil
	}
	life, err := schedule.ParseDuration(expiresIn)
	if err != nil {
		problems.Addf("expires_in", "%v", err)
	} else if life < time.Second {
		problems.Addf("expires_in", "%s is too short: use 1s or more", expiresIn)
	}
	token.ExpiresAt = new(token.CreatedAt.Add(life))
	return problems
}

// limitMinted keeps a token that an operator makes within what the operator has.
func (c *Caller) limitMinted(token *store.Token) error {
	if token.Owner == "" || token.ExpiresAt == nil || token.ExpiresAt.Sub(token.CreatedAt) > maxMinted {
		return forbidden("only an admin can make a token other than an owner's that expires within %s", schedule.FormatDuration(maxMinted))
	}
	token.Jobs = cmp.Or(token.Jobs, c.token.Jobs)
	if token.Jobs != c.token.Jobs && c.token.Jobs != "" && (schemas.CheckName(token.Jobs) != nil || !c.covers(token.Jobs)) {
		return forbidden("the new token must be limited to %s, or to one job within that", c.token.Jobs)
	}
	if own := c.token.ExpiresAt; !own.IsZero() && own.Before(*token.ExpiresAt) {
		token.ExpiresAt = &own
	}
	return nil
}

// Tokens lists the tokens by name.
func (c *Caller) Tokens(ctx context.Context, paging resource.Paging) (resource.Page[resource.Token], error) {
	return view(ctx, c, administer, func(tx *store.Tx) (resource.Page[resource.Token], error) {
		tokens, err := tx.Tokens(paging.Cursor, pageSize(paging)+1)
		return page(tokens, pageSize(paging), func(t store.Token) string { return t.Name }, showToken), err
	})
}

// RevokeToken deletes a token, with effect from the next request.
func (c *Caller) RevokeToken(ctx context.Context, name string) (resource.Outcome, error) {
	if err := c.may(administer); err != nil {
		return resource.Outcome{}, err
	}
	_, err := c.store.Transact(ctx, func(tx *store.Tx) error {
		if found, err := tx.DeleteToken(name); err != nil || !found {
			return cmp.Or(err, notFound("there is no token %.100q", name))
		}
		return tx.Audit(store.AuditEntry{Actor: c.token.Name, Action: "revoke", Object: "token " + name})
	})
	return resource.Outcome{Changed: err == nil}, err
}

func showToken(t store.Token) resource.Token {
	return resource.Token{
		Name: t.Name, Role: t.Role, Jobs: t.Jobs, Owner: t.Owner, CreatedAt: t.CreatedAt, ExpiresAt: *cmp.Or(t.ExpiresAt, &time.Time{}),
	}
}
