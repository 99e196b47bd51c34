package deploy_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
)

func TestTheImagesProbeFollowsANodesReadiness(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	link := testenv.Proxy(t, env.AMQP)
	in := install(t, testenv.Binary(t, rig.Belfry), env.DB, link.URL)
	program := testenv.Binary(t, "deploy/probe")
	probe := func(url string, env ...string) *exec.Cmd {
		_, port, err := net.SplitHostPort(url[strings.LastIndex(url, "/")+1:])
		require.NoError(t, err)
		cmd := exec.Command(program)
		cmd.Env = append([]string{"BELFRY_LISTEN=:" + port}, env...)
		return cmd
	}
	run(t, probe(in.node.URL))

	link.Cut()
	require.Eventually(t, func() bool { return in.node.Ready() != nil }, patience, poll)
	assert.Contains(t, refusal(t, probe(in.node.URL)), "RabbitMQ")

	secure := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer secure.Close()
	run(t, probe(secure.URL, "BELFRY_TLS_CERT=node.pem"))
}
