package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// fakeTimeLibrary is where Debian's libfaketime puts the build for programs with threads.
const fakeTimeLibrary = "/usr/lib/*/faketime/libfaketimeMT.so.1"

var installingFakeTime sync.Mutex

// loosenClock has the server read its time of day through libfaketime, which it installs if need be.
func (m *MySQL) loosenClock(ctx context.Context) error {
	if m.folder.Flavor != Debian {
		return fmt.Errorf("a clock that can be set needs the %s flavor, not %s", Debian, m.folder.Flavor)
	}
	installingFakeTime.Lock()
	defer installingFakeTime.Unlock()
	if found, _ := filepath.Glob(fakeTimeLibrary); len(found) == 0 {
		p := m.folder.programs
		p.title, p.install = "The libraries of libfaketime", append(p.install, "sh", "libfaketime")
		if err := p.runInstaller(ctx, m.folder.log); err != nil {
			return err
		}
	}
	found, _ := filepath.Glob(fakeTimeLibrary)
	if len(found) == 0 {
		return errors.New("there is no " + fakeTimeLibrary)
	}
	m.serverEnv = []string{
		"LD_PRELOAD=" + found[0], "FAKETIME_TIMESTAMP_FILE=" + m.clockPath(), "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
	}
	return m.SetClock(0)
}

// SetClock puts the server's clock ahead of the machine's by offset, at once. It needs Options.SettableClock.
func (m *MySQL) SetClock(offset time.Duration) error {
	if m.serverEnv == nil {
		return errors.New("the server was started without Options.SettableClock")
	}
	draft := m.clockPath() + ".new"
	if err := writePrivate(draft, fmt.Sprintf("%+f\n", offset.Seconds())); err != nil {
		return err
	}
	return os.Rename(draft, m.clockPath())
}

func (m *MySQL) clockPath() string { return filepath.Join(m.dir, "clock") }
