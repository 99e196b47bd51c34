//go:build validators

package deploy_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
)

func TestKubernetesAcceptsTheManifestsInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	api := startAPIServer(t)
	require.NoError(t, api.send("POST", "/api/v1/namespaces",
		"metadata: {name: belfry, labels: {pod-security.kubernetes.io/warn: restricted}}"))
	create := func(object string) error {
		root, version := "/apis/", find(t, object, `(?m)^apiVersion: (\S+)`)
		if version == "v1" {
			root = "/api/"
		}
		kind := strings.ToLower(find(t, object, `(?m)^kind: (\S+)`))
		return api.send("POST", root+version+"/namespaces/belfry/"+kind+"s?dryRun=All&fieldValidation=Strict", object)
	}

	paths, err := filepath.Glob("kubernetes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		for object := range strings.SplitSeq(read(t, path), "\n---\n") {
			assert.NoError(t, create(object), path)
		}
	}

	nodes, _, _ := strings.Cut(read(t, "kubernetes/node.yaml"), "\n---\n")
	assert.ErrorContains(t, create(broken(t, nodes, "readinessProbe", "readyProbe")), "unknown field")
	assert.ErrorContains(t, create(broken(t, nodes, "terminationGracePeriodSeconds: 30", "terminationGracePeriodSeconds: 3")), "preStop.sleep")
	assert.ErrorContains(t, create(broken(t, nodes, "runAsNonRoot: true", "runAsNonRoot: false")), "PodSecurity")
}

// apiServer is Kubernetes' own, on loopback. With no controller and no kubelet it runs nothing.
type apiServer struct{ url, token, certificate string }

func startAPIServer(t *testing.T) apiServer {
	dir := t.TempDir()
	address := func() string {
		address, release, err := launcher.ReserveAddress()
		require.NoError(t, err)
		t.Cleanup(release)
		return address
	}
	store, peer, listen := "http://"+address(), "http://"+address(), address()
	host, port, err := net.SplitHostPort(listen)
	require.NoError(t, err)
	api := apiServer{url: "https://" + listen, token: rand.Text(), certificate: filepath.Join(dir, "apiserver.crt")}

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.pem"), keyPEM, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens.csv"), []byte(api.token+",admin,admin,system:masters\n"), 0o600))

	var log strings.Builder
	serve := func(program string, args ...string) {
		cmd := exec.Command(condaTool(t, program), args...)
		cmd.Dir = dir
		if program != "etcd" {
			cmd.Stderr = &log
		}
		start(t, cmd)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(&log)
		}
	})
	serve("etcd", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	serve("kube-apiserver", "--etcd-servers", store, "--cert-dir", dir, "--token-auth-file", "tokens.csv", "--anonymous-auth=false",
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.0.0.0/24", "--service-account-issuer", api.url,
		"--service-account-key-file", "key.pem", "--service-account-signing-key-file", "key.pem")
	require.EventuallyWithT(t, func(c *assert.CollectT) { require.NoError(c, api.send("GET", "/readyz", "")) }, patience, 4*poll)
	return api
}

// send takes a warning for a refusal.
func (a apiServer) send(method, path, body string) error {
	certificate, err := os.ReadFile(a.certificate)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	request, err := http.NewRequest(method, a.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/yaml"}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if warnings := response.Header.Values("Warning"); len(warnings) > 0 || response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s %v: %s", response.Status, warnings, answer)
	}
	return err
}
