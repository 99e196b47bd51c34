// Probe is the health check of the container image, which has no shell. It exits
// 0 if the node beside it is ready, and finds the node by the node's own variables.
package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	if err := ready(os.Getenv("BELFRY_LISTEN"), os.Getenv("BELFRY_TLS_CERT") != ""); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ready(listen string, secure bool) error {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return fmt.Errorf("BELFRY_LISTEN: %w", err)
	}
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	// The certificate names the service and not this address, and the request holds no secret.
	client := http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := client.Get(scheme + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return err
}
