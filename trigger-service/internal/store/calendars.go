package store

import (
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// Calendar is a stored calendar.
type Calendar struct {
	Version    int64
	Source     string
	Definition definition.Calendar
	// Compiled is nil if the definition no longer loads, which parks its triggers.
	Compiled *schedule.Calendar
}

// Calendars are calendars by name.
type Calendars map[string]*Calendar

// Compiled is what it takes to compile triggers.
func (cs Calendars) Compiled() job.Calendars {
	compiled := job.Calendars{}
	for name, c := range cs {
		if c.Compiled != nil {
			compiled[name] = c.Compiled
		}
	}
	return compiled
}

type calendarRow struct {
	Name    string `gorm:"primaryKey"`
	Version int64
	Source  string
	Spec    []byte
}

func (calendarRow) TableName() string { return "calendars" }

// Calendars reads every calendar.
func (tx *Tx) Calendars(lock Lock) (Calendars, error) {
	versions, err := collect(tx, func(v *calendarVersion) []any { return []any{&v.name, &v.version} },
		"SELECT name, version FROM calendars"+tx.locking(lock))
	if err != nil {
		return nil, err
	}
	calendars := Calendars{}
	for _, v := range versions {
		c, cached := tx.store.cache.calendars.get(v)
		if !cached {
			var row calendarRow
			if err := tx.db.Take(&row, "name = ?", v.name).Error; err != nil {
				return nil, err
			}
			c = &Calendar{Version: row.Version, Source: row.Source}
			if wire.Unmarshal(row.Spec, &c.Definition) == nil {
				c.Compiled, _ = schedule.CompileCalendar(c.Definition)
			}
			c.Definition.Name = row.Name
			tx.store.cache.calendars.put(calendarVersion{row.Name, row.Version}, c)
		}
		calendars[v.name] = c
	}
	return calendars, nil
}

// SaveCalendar stores a calendar under a new version.
func (tx *Tx) SaveCalendar(c *Calendar) error {
	c.Version = job.NewNumber()
	return tx.db.Save(&calendarRow{Name: c.Definition.Name, Version: c.Version, Source: c.Source, Spec: wire.MustMarshal(c.Definition)}).Error
}

// DeleteCalendar removes a calendar.
func (tx *Tx) DeleteCalendar(name string) error { return tx.db.Delete(&calendarRow{Name: name}).Error }
