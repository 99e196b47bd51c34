package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const stateFile = "servers.json"

// state is what a folder remembers from one start to the next.
type state struct {
	Flavor             Flavor         `json:"flavor"`
	MySQLPassword      string         `json:"mysql_password"`
	MySQLAdminPassword string         `json:"mysql_admin_password"`
	RabbitMQPassword   string         `json:"rabbitmq_password"`
	ErlangCookie       string         `json:"erlang_cookie"`
	Ports              map[string]int `json:"ports"`
}

func newState() state {
	return state{
		MySQLPassword:      rand.Text(),
		MySQLAdminPassword: rand.Text(),
		RabbitMQPassword:   rand.Text(),
		ErlangCookie:       rand.Text(),
		Ports:              map[string]int{},
	}
}

func readState(dir string) (state, error) {
	var s state
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("read %s: %w", path, err)
	}
	return s, nil
}

// folder is a locked directory with all that the servers in it share.
type folder struct {
	state
	dir        string
	log        io.Writer
	programs   programs
	lock       *flock.Flock
	reserved   reservations
	portMapper daemon
}

func openFolder(ctx context.Context, opts Options) (*folder, error) {
	if opts.Dir == "" {
		return nil, errors.New("the servers need a folder")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f := &folder{dir: dir, log: cmp.Or(opts.Log, io.Discard), lock: flock.New(filepath.Join(dir, "servers.lock"))}
	switch locked, err := f.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("servers are already running in %s; stop them or choose another folder", dir)
	}
	if err := f.load(ctx, opts); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) load(ctx context.Context, opts Options) (err error) {
	f.state, err = readState(f.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.state = newState()
		f.Flavor = opts.Flavor
	case err != nil:
		return err
	case opts.Flavor != "" && opts.Flavor != f.Flavor:
		return fmt.Errorf("%s holds data of the %s flavor, which the %s flavor cannot use; choose another folder",
			f.dir, f.Flavor, opts.Flavor)
	}
	f.Flavor, f.programs, err = findOrInstall(ctx, f.Flavor, f.log)
	f.reservePort(portMapperName)
	return err
}

// reservePort keeps the port that name had last time if it is free, or else finds it another.
func (f *folder) reservePort(name string) int {
	f.Ports[name] = f.reserved.take(f.Ports[name])
	return f.Ports[name]
}

// save records the passwords and ports, and reports a port that could not be reserved.
func (f *folder) save() error {
	if f.reserved.err != nil {
		return f.reserved.err
	}
	data, err := json.MarshalIndent(f.state, "", "  ")
	if err != nil {
		return err
	}
	// The passwords exist nowhere else, so the file is never half written.
	path := filepath.Join(f.dir, stateFile)
	if err := writePrivate(path+".new", string(data)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (f *folder) close() error {
	f.portMapper.Kill()
	f.reserved.release()
	return f.lock.Unlock()
}

// writePrivate writes a file that only its owner can reach.
func writePrivate(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
