package deploy_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

const (
	module = "github.com/belfry/belfry"
	tag    = "v0.99.0"
)

// The tests of this file run in turn, so that the later ones find the libraries compiled.

func TestTheReleaseArchiveRunsAJob(t *testing.T) {
	dir := t.TempDir()
	run(t, exec.Command("make", "-C", "..", "dist", "DIST="+dir, "VERSION="+tag, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH))
	name := fmt.Sprintf("belfry_%s_%s_%s", tag, runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(dir, name+".tar.gz")
	assert.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(read(t, archive))), name), read(t, filepath.Join(dir, "SHA256SUMS")))

	run(t, exec.Command("tar", "-xzf", archive, "-C", dir))
	t.Chdir(filepath.Join(dir, name))
	assert.FileExists(t, "deploy/systemd/belfry.service")
	program := filepath.Join(dir, name, "belfry")
	assert.Contains(t, builtFrom(t, program).Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
	runAJob(t, program)
}

func TestTheGitRepositoryInstallsTheProgramAndTheKit(t *testing.T) {
	service := read(t, "testdata/service/main.go")
	bin, goCommand := publish(t)
	t.Chdir(t.TempDir())

	run(t, goCommand("install", rig.Belfry+"@"+tag))
	belfry := filepath.Join(bin, "belfry")
	in := runAJob(t, belfry)

	require.NoError(t, os.WriteFile("main.go", []byte(service), 0o644))
	run(t, goCommand("mod", "init", "example.com/service"))
	run(t, goCommand("get", module+"/worker-kit@"+tag))
	run(t, goCommand("install"))
	in.define(definition.Job{Name: "greet"})
	site := in.Site
	site.Program = filepath.Join(bin, "service")
	start(t, site.Command())
	assert.JSONEq(t, `"hello from greet"`, string(in.await(in.begin("greet"), schemas.Succeeded).Output))

	ofService, ofBelfry := run(t, goCommand("list", "-deps")), builtFrom(t, belfry).String()
	assert.Contains(t, ofService, module+"/worker-kit")
	for _, heavy := range []string{"gorm.io/", "github.com/spf13/cobra", module + "/trigger-service"} {
		assert.Contains(t, ofBelfry, heavy)
		assert.NotContains(t, ofService, heavy)
	}
}

// publish tags a copy of the last commit. It returns a go command that finds the
// module only there, and libraries only in the module cache, and where it installs.
func publish(t *testing.T) (bin string, goCommand func(...string) *exec.Cmd) {
	dir := t.TempDir()
	repository, snapshot := filepath.Join(dir, "belfry"), filepath.Join(dir, "head.tar")
	run(t, exec.Command("git", "-C", "..", "archive", "--prefix=belfry/", "--output", snapshot, "HEAD"))
	run(t, exec.Command("tar", "-xf", snapshot, "-C", dir))
	run(t, exec.Command("go", "-C", repository, "mod", "download"))

	gitConfig := filepath.Join(dir, "gitconfig")
	require.NoError(t, os.WriteFile(gitConfig, fmt.Appendf(nil,
		"[url \"file://%s\"]\ninsteadOf = https://%s\n[user]\nname = Test\nemail = test@example.com\n", repository, module), 0o644))
	bin = filepath.Join(dir, "bin")
	env := append(os.Environ(),
		"GIT_CONFIG_GLOBAL="+gitConfig, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPROXY=file://"+run(t, exec.Command("go", "env", "GOMODCACHE"))+"/cache/download", "GONOPROXY="+module, "GOSUMDB=off",
		"GOMODCACHE="+filepath.Join(dir, "modules"), "GOBIN="+bin, "GOWORK=off",
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", // As "make dist" builds, to share its cache.
	)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = env
		return cmd
	}
	for _, args := range [][]string{{"init"}, {"add", "--force", "."}, {"commit", "--message", "Release"}, {"tag", tag}} {
		run(t, command("git", append([]string{"-C", repository}, args...)...))
	}
	return bin, func(args ...string) *exec.Cmd { return command("go", args...) }
}

func builtFrom(t *testing.T, program string) *debug.BuildInfo {
	t.Helper()
	info, err := buildinfo.ReadFile(program)
	require.NoError(t, err)
	return info
}

// runAJob uses one program as the node, the worker and the client.
func runAJob(t *testing.T, program string) *installation {
	t.Helper()
	env := testenv.New(t)
	in := install(t, program, env.DB, env.AMQP)
	assert.Contains(t, run(t, in.Command("version")), "belfry "+tag+" ")
	run(t, in.Command("job", "create", "hello", "--cron", "0 2 * * *", "--tz", "Europe/Berlin", "--payload", `{"to": "world"}`))
	start(t, in.Command("work", "--job", "hello", "--", "tee", "payload.json"))
	in.await(find(t, run(t, in.Command("job", "run", "hello", "--json")), `"id": *"(.+?)"`), schemas.Succeeded)
	assert.JSONEq(t, `{"to": "world"}`, read(t, "payload.json"))
	return in
}
