package schedule

import (
	"archive/zip"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// zoneData is the IANA time zone database (public domain) as Go ships it. time/tzdata would not do:
// time.LoadLocation prefers the host's files, so two nodes could disagree about a slot.
//
//go:generate cp $GOROOT/lib/time/zoneinfo.zip .
//go:embed zoneinfo.zip
var zoneData string

var (
	zoneFiles = sync.OnceValues(func() (*zip.Reader, error) {
		return zip.NewReader(strings.NewReader(zoneData), int64(len(zoneData)))
	})
	loadedZones sync.Map // From name to *zone.
	utc         = newZone(time.UTC)
)

// LoadZone returns an IANA zone from the embedded database. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	z, err := loadZone(name)
	if err != nil {
		return nil, err
	}
	return z.location, nil
}

func loadZone(name string) (*zone, error) {
	if name == "" || name == "UTC" {
		return utc, nil
	}
	if z, ok := loadedZones.Load(name); ok {
		return z.(*zone), nil
	}
	files, err := zoneFiles()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(files.File, func(f *zip.File) bool { return f.Name == name }) {
		return nil, unknownZone(name, files)
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, err
	}
	location, err := time.LoadLocationFromTZData(name, data)
	if err != nil {
		return nil, err
	}
	z, _ := loadedZones.LoadOrStore(name, newZone(location))
	return z.(*zone), nil
}

func unknownZone(name string, files *zip.Reader) error {
	if strings.EqualFold(name, "Local") {
		return errors.New(`"Local" differs from host to host; name a zone, such as Europe/Berlin or UTC`)
	}
	var names, cities []string
	for _, f := range files.File {
		names, cities = append(names, f.Name), append(cities, path.Base(f.Name))
	}
	nearest, ok := suggest.Nearest(name, names)
	if city, found := suggest.Nearest(path.Base(name), cities); found && (!ok || strings.EqualFold(city, path.Base(name))) {
		if !strings.EqualFold(nearest, name) {
			nearest, ok = names[slices.Index(cities, city)], true
		}
	}
	// An offset gets no suggestion: its lookalike, such as Etc/GMT+8, has the opposite sign.
	if !ok || strings.ContainsAny(name, "0123456789") {
		return fmt.Errorf("unknown time zone %.60q; use an IANA name, such as Europe/Berlin or UTC", name)
	}
	return fmt.Errorf("unknown time zone %.60q; did you mean %q?", name, nearest)
}

// zone is a location with its clock changes listed.
type zone struct {
	location *time.Location
	eras     []era
}

// era is a stretch of time, [start, end), with one offset from UTC.
type era struct {
	start, end    int64
	offset        int64
	before, after int64 // The offsets of its neighbours.
}

// listedUntil is the year 2500. Rules are regular from 2100, so later years repeat a listed cycle.
const listedUntil = 16725225600

func newZone(location *time.Location) *zone {
	const far = math.MaxInt64 / 2
	t := int64(-2 * secondsPerDay)
	offset := offsetAt(t, location)
	eras := []era{{-far, far, offset, offset, offset}}
	for t < listedUntil+2*366*secondsPerDay {
		_, end := time.Unix(t, 0).In(location).ZoneBounds()
		if end.IsZero() {
			break
		}
		if end.Unix() > t {
			t = end.Unix()
		} else {
			t += secondsPerDay // ZoneBounds ends a leap year one day early.
		}
		if last, offset := &eras[len(eras)-1], offsetAt(t, location); offset != last.offset {
			last.end, last.after = t, offset
			eras = append(eras, era{t, far, offset, last.offset, offset})
		}
	}
	return &zone{location, eras}
}

func (z *zone) eraAt(t int64) era {
	var shift int64
	if t >= listedUntil {
		shift = ((t-listedUntil)/gregorianCycle + 1) * gregorianCycle
	}
	e := z.eras[sort.Search(len(z.eras), func(i int) bool { return z.eras[i].end > t-shift })]
	e.start, e.end = e.start+shift, e.end+shift
	return e
}

func (z *zone) wall(t int64) int64 { return t + z.eraAt(t).offset }

// format writes an instant as local time.
func (z *zone) format(t int64) string {
	wall := z.wall(t)
	return dayOf(wall).String() + " " + timeOfDay(wall)
}

// secondPassEnd is when the era stops repeating the wall times of the one before.
func (e era) secondPassEnd() int64 { return e.start + max(0, e.before-e.offset) }

// firstPassStart is when the era reaches wall times that the next one repeats.
func (e era) firstPassStart() int64 { return e.end - max(0, e.offset-e.after) }

func offsetAt(t int64, location *time.Location) int64 {
	_, offset := time.Unix(t, 0).In(location).Zone()
	return int64(offset)
}

// instantOf finds a wall time: on its first pass if it is repeated, and at the end of the gap if it is missing.
func instantOf(wall int64, location *time.Location) int64 {
	before, after := offsetAt(wall-secondsPerDay, location), offsetAt(wall+secondsPerDay, location)
	for _, offset := range []int64{before, after} {
		if offsetAt(wall-offset, location) == offset {
			return wall - offset
		}
	}
	gapEnd, _ := time.Unix(wall-before, 0).In(location).ZoneBounds()
	return gapEnd.Unix()
}
