package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

const module = "github.com/belfry/belfry"

var builds sync.Map // import path -> func() (string, error)

// Binary builds a main package, with the race detector if the test has it, and
// returns the program's path. The package is an import path, or a path from the
// module's root such as "trigger-service/cmd/belfry".
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	requireMain(t)
	pkg = path.Join(module, strings.TrimPrefix(pkg, module))
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(pkg) }))
	program, err := once.(func() (string, error))()
	require.NoError(t, err)
	return program
}

// build puts the program beside the shared servers, where the go command finds
// it up to date when the next package's tests ask for it.
func build(pkg string) (string, error) {
	race := "-race=" + strconv.FormatBool(raceEnabled())
	dir := filepath.Join(cmp.Or(os.Getenv(ServersVariable), scratch), "bin"+race, pkg)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	program := filepath.Join(dir, path.Base(pkg))
	if output, err := exec.Command("go", "build", race, "-buildvcs=false", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
