package dev

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// Env is how to reach an installation.
type Env struct{ DB, AMQP, Server, Token string }

// Variable is one field of an Env, and its name in the environment.
type Variable struct {
	Name  string
	Value *string
}

// Variables lists the fields of e.
func (e *Env) Variables() []Variable {
	return []Variable{{"BELFRY_DB", &e.DB}, {"BELFRY_AMQP", &e.AMQP}, {"BELFRY_SERVER", &e.Server}, {"BELFRY_TOKEN", &e.Token}}
}

// Or fills the gaps in e from local, unless e names a different installation.
func (e Env) Or(local Env) Env {
	filled := Env{cmp.Or(e.DB, local.DB), cmp.Or(e.AMQP, local.AMQP), cmp.Or(e.Server, local.Server), cmp.Or(e.Token, local.Token)}
	if filled.DB != local.DB || filled.AMQP != local.AMQP || strings.TrimSuffix(filled.Server, "/") != local.Server {
		return e
	}
	return filled
}

// DefaultDir is the user's own folder, the same from any directory. It is empty for a user with no home.
func DefaultDir(getenv func(string) string) string {
	if state := getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "belfry", "dev")
	}
	if home := getenv("HOME"); home != "" {
		return filepath.Join(home, ".local", "state", "belfry", "dev")
	}
	return ""
}

const (
	// envFile exists only while the installation is ready.
	envFile = "env"
	// keptFile is the last envFile, and gives the next start its token and port.
	keptFile = "env.last"
)

// Running returns the Env of the installation that runs in dir, or the zero Env.
func Running(dir string) Env {
	if dir == "" {
		return Env{}
	}
	return readEnv(filepath.Join(dir, envFile))
}

func readEnv(path string) (e Env) {
	text, _ := os.ReadFile(path) // No file means that nothing is known.
	for line := range strings.Lines(string(text)) {
		for _, variable := range e.Variables() {
			if value, ok := strings.CutPrefix(line, "export "+variable.Name+"="); ok {
				*variable.Value = strings.Trim(value, "'\n")
			}
		}
	}
	return e
}

// write replaces the file in one step, so that whoever waits for it reads all of it.
func (e Env) write(path string) error {
	var text []byte
	for _, variable := range e.Variables() {
		text = fmt.Appendf(text, "export %s=%s\n", variable.Name, output.Command(*variable.Value))
	}
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
