package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/belfry/belfry/internal/testenv"
)

// ProgramVariable names the Chromium or Chrome to use instead of the one on PATH.
const ProgramVariable = "BELFRY_TEST_CHROMIUM"

var chromium = sync.OnceValues(func() (string, error) {
	if program := os.Getenv(ProgramVariable); program != "" {
		return exec.LookPath(program)
	}
	if program, err := find(); err == nil {
		return program, nil
	}
	if err := testenv.Install("chromium", "fonts-inter", "fonts-dejavu-core"); err != nil {
		return "", fmt.Errorf("install Chromium (or set %s to a Chromium or Chrome): %w", ProgramVariable, err)
	}
	return find()
})

func find() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, err := exec.LookPath(name); err == nil {
			return program, nil
		}
	}
	return "", errors.New("there is no Chromium on PATH")
}
