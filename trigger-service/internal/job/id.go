package job

import (
	"bytes"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belfry/belfry/schemas"
)

// ID identifies a run. From the top bit down it holds the scheduled time in
// milliseconds (44 bits), a family (4), a number within the family (62) and a
// part (18). So ids sort by time, and a slot has the same id on every node.
type ID [16]byte

type family uint64

const (
	slotFamily     family = iota // numbered by trigger
	backfillFamily               // numbered by trigger
	manualFamily                 // numbered at random
)

const (
	numberBits = 62
	partBits   = 18
	maxMillis  = 1<<44 - 1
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

// ParseID reads what String wrote.
func ParseID(text string) (ID, error) {
	var id ID
	if len(text) == idLength {
		if n, err := idEncoding.Decode(id[:], []byte(text+"0000")); err == nil && n == len(id) {
			return id, nil
		}
	}
	return ID{}, fmt.Errorf("%.40q is not a run id, which is %d lower-case letters and digits", text, idLength)
}

func (id ID) String() string { return idEncoding.EncodeToString(id[:])[:idLength] }

// Copy names one copy of the run's task in messages.
func (id ID) Copy(epoch, hop int) schemas.Copy {
	return schemas.Copy{RunID: id.String(), Epoch: epoch, Hop: hop}
}

// Time is the scheduled time.
func (id ID) Time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(id[:8]) >> 20)).UTC()
}

// Compare orders ids as the database does.
func (id ID) Compare(other ID) int { return bytes.Compare(id[:], other[:]) }
