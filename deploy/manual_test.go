package deploy_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
)

// A node ignores a variable that it does not know, so nothing else would notice a wrong name.
func TestEveryVariableInTheFilesAndTheManualIsASetting(t *testing.T) {
	t.Parallel()
	variable := regexp.MustCompile(`BELFRY_[A-Z_]+`)
	settings := variable.FindAllString(run(t, exec.Command(testenv.Binary(t, rig.Belfry), "serve", "--help")), -1)
	for _, pattern := range []string{manual, "../docs/troubleshooting.md", "Dockerfile", "compose/*.yaml", "kubernetes/*", "systemd/*", "probe/*"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			assert.Subset(t, settings, variable.FindAllString(read(t, path), -1), path)
		}
	}
}
