package job

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
)

// ID identifies a run. From the top bit down it holds the scheduled time in
// milliseconds (44 bits), a family (4), a number within the family (62) and a
// part (18). So ids sort by time, and a slot has the same id on every node.
type ID [16]byte

type family uint64

const (
	slotFamily      family = iota // numbered by trigger
	backfillFamily                // numbered by trigger
	manualFamily                  // numbered at random
	dependentFamily               // numbered by a hash of its flow and job
)

const (
	numberBits = 62
	partBits   = 18
	maxMillis  = 1<<44 - 1
	maxPart    = 1<<partBits - 1
	idLength   = 22
)

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

func newID(at time.Time, f family, number int64) ID {
	millis := uint64(min(max(at.UnixMilli(), 0), maxMillis))
	var id ID
	binary.BigEndian.PutUint64(id[:8], millis<<20|uint64(f)<<16|uint64(number)>>(64-partBits))
	binary.BigEndian.PutUint64(id[8:], uint64(number)<<partBits)
	return id
}

// NewNumber is a random positive number that fits in an id, as a trigger's id must.
func NewNumber() int64 { return 1 + rand.Int64N(1<<numberBits-1) }

// SlotID is the id of the run or skip record of a trigger's slot.
func SlotID(trigger int64, slot time.Time) ID { return newID(slot, slotFamily, trigger) }

// BackfillID is the id of the run that makes up for a slot.
func BackfillID(trigger int64, slot time.Time) ID { return newID(slot, backfillFamily, trigger) }

// FirstID sorts before every id scheduled at t or later, and after all earlier ones.
func FirstID(t time.Time) ID { return newID(t, 0, 0) }

func dependentID(root ID, job int64) ID {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(root[:], uint64(job)))
	return newID(root.Time(), dependentFamily, int64(binary.BigEndian.Uint64(sum[:])>>(64-numberBits)))
}

// Part is the number of a run's part, from 1, or zero for a whole run.
func (id ID) Part() int { return int(binary.BigEndian.Uint32(id[12:]) & maxPart) }

// WithPart is the id of a part of the same run.
func (id ID) WithPart(part int) ID {
	binary.BigEndian.PutUint32(id[12:], binary.BigEndian.Uint32(id[12:])&^maxPart|uint32(part))
	return id
}

// Whole is the id of the run that a part belongs to.
func (id ID) Whole() ID { return id.WithPart(0) }

// LastPart sorts after every part of the run, and before the next run.
func (id ID) LastPart() ID { return id.WithPart(maxPart) }

// ParseID reads what String wrote.
func ParseID(text string) (ID, error) {
	run, number, isPart := strings.Cut(text, ".")
	part, err := strconv.Atoi(number)
	if isPart && (err != nil || part == 0) {
		run = text
	}
	return IDOf(schemas.Copy{RunID: run, Part: part})
}

// IDOf is the id of the run or part that a message is about.
func IDOf(c schemas.Copy) (ID, error) {
	var id ID
	text := c.RunID
	if len(text) == idLength && c.Part >= 0 && c.Part <= maxPart {
		if n, err := idEncoding.Decode(id[:], []byte(text+"0000")); err == nil && n == len(id) {
			return id.WithPart(c.Part), nil
		}
	}
	return ID{}, fmt.Errorf("%.40q is not a run id, which is %d lower-case letters and digits", text, idLength)
}

func (id ID) String() string { return id.Copy(0, 0).MessageID() }

// MarshalText makes an id read the same in JSON and in logs.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is ParseID.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}

// Copy names one copy of the run's task in messages.
func (id ID) Copy(epoch, hop int) schemas.Copy {
	return schemas.Copy{RunID: idEncoding.EncodeToString(id[:])[:idLength], Part: id.Part(), Epoch: epoch, Hop: hop}
}

// Time is the scheduled time.
func (id ID) Time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:8]) >> 20)).UTC()
}

// Compare orders ids as the database does.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }
