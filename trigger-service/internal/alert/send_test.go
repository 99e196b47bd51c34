package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"log"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
)

var awkward = Compose(Open("team", noon), []schemas.AlertTotal{{On: "failed", Count: 1, Jobs: 1}}, []schemas.AlertItem{
	{Job: "close", On: "failed", Count: 1, LastAt: noon, Reason: "账本 ``` <!channel> R&D\r\nBcc: all@example.com\r\n.\r\n"},
})

func channelTo(t *testing.T, kind, address string) *Channel {
	request := resource.NewChannel{Name: "team", Kind: kind, URL: address}
	if kind == resource.Mail {
		request.From, request.To = "Belfry <belfry@example.com>", []string{"ops@example.com", "dev@example.com"}
	}
	c, problems := NewChannel(request, noon)
	require.Empty(t, problems)
	return c
}

func posted(t *testing.T, kind string) (c *Channel, header http.Header, body []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		header = r.Header
		body, _ = io.ReadAll(r.Body)
	}))
	c = channelTo(t, kind, server.URL)
	err := c.Send(t.Context(), awkward, noon)
	server.Close()
	require.NoError(t, err)
	return c, header, body
}

func TestAWebhookIsSignedAsDocumented(t *testing.T) {
	c, header, body := posted(t, resource.Webhook)
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.Secret, "whsec_"))
	require.NoError(t, err)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(awkward.ID + ".1799064000." + string(body)))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), header.Get("webhook-signature"))
	assert.Equal(t, awkward.ID, header.Get("webhook-id"))
	assert.Equal(t, "1799064000", header.Get("webhook-timestamp"))
	var got schemas.Alert
	require.NoError(t, json.Unmarshal(body, &got))
	assert.Equal(t, awkward, got)
}

func TestAReasonStaysTextInChat(t *testing.T) {
	_, _, body := posted(t, resource.Slack)
	var got struct{ Text string }
	require.NoError(t, json.Unmarshal(body, &got))
	assert.Equal(t, "Belfry: close failed\n```\nclose failed, at 2027-01-04 12:00:00 UTC\n  账本 ''' &lt;!channel&gt; R&amp;D Bcc: all@example.com .\n```", got.Text)
}

func TestNoRedirectIsFollowedAndNoErrorQuotesTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hunter2":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/hunter2/hang-up":
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/hunter2": "answered 307 Temporary Redirect", "/hunter2/hang-up": "EOF"} {
		err := channelTo(t, resource.Slack, server.URL+path).Send(t.Context(), awkward, noon)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	for kind, scheme := range map[string]string{resource.Webhook: "http://", resource.Mail: "smtp://"} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		assert.ErrorContains(t, channelTo(t, kind, scheme+silent.Addr().String()).Send(ctx, awkward, noon), "did not answer in time")
		cancel()
	}
}

type letter struct {
	user string
	tls  bool
	to   []string
	data []byte
}

type session struct {
	letter
	box chan<- letter
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.user = user; password != "p@ss" {
			return errors.New("wrong password")
		}
		return nil
	}), nil
}

func (*session) Mail(string, *smtp.MailOptions) error { return nil }
func (*session) Reset()                               {}
func (*session) Logout() error                        { return nil }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) (err error) {
	s.data, err = io.ReadAll(r)
	s.box <- s.letter
	return err
}

// mailServer speaks as a scheme says, and has a certificate that only roots vouches for.
func mailServer(t *testing.T, scheme string) (host string, roots *x509.CertPool, box chan letter) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	roots, box = x509.NewCertPool(), make(chan letter, 1)
	roots.AddCert(issuer.Certificate())
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		_, secure := c.TLSConnectionState()
		return &session{letter: letter{tls: secure}, box: box}, nil
	}))
	server.ErrorLog = log.New(io.Discard, "", 0)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	switch certificate := (&tls.Config{Certificates: issuer.TLS.Certificates}); scheme {
	case withStartTLS:
		server.TLSConfig = certificate
	case withTLS:
		listener = tls.NewListener(listener, certificate)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String(), roots, box
}

func mailVia(t *testing.T, address string, roots *x509.CertPool) error {
	u, err := url.Parse(address)
	require.NoError(t, err)
	return channelTo(t, resource.Mail, address).mail(t.Context(), u, awkward, roots)
}

func TestMailArrivesByEachScheme(t *testing.T) {
	for scheme, login := range map[string]string{withStartTLS: "belfry:p%40ss@", withTLS: "belfry:p%40ss@", withoutTLS: ""} {
		host, roots, box := mailServer(t, scheme)
		require.NoError(t, mailVia(t, scheme+"://"+login+host, roots), scheme)
		got := <-box
		assert.Equal(t, login != "", got.tls, scheme)
		assert.Equal(t, login != "", got.user == "belfry", scheme)
		assert.Equal(t, []string{"ops@example.com", "dev@example.com"}, got.to)

		message, err := mail.ReadMessage(bytes.NewReader(got.data))
		require.NoError(t, err)
		assert.Equal(t, "Belfry: close failed", message.Header.Get("Subject"))
		assert.Equal(t, "<"+awkward.ID+"@belfry>", message.Header.Get("Message-ID"))
		assert.Empty(t, message.Header.Get("Bcc"))
		text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
		require.NoError(t, err)
		assert.Contains(t, string(text), "  账本 ``` <!channel> R&D Bcc: all@example.com .\r\n")
	}
}

func TestMailIsNotSentUnlessItIsSafe(t *testing.T) {
	host, roots, box := mailServer(t, withoutTLS)
	assert.ErrorContains(t, mailVia(t, "smtp://belfry:p%40ss@"+host, roots), "STARTTLS")
	assert.Empty(t, box)

	host, roots, box = mailServer(t, withStartTLS)
	assert.ErrorContains(t, mailVia(t, "smtp://belfry:p%40ss@"+host, x509.NewCertPool()), "certificate")
	err := mailVia(t, "smtp://belfry:hunter2@"+host, roots)
	require.ErrorContains(t, err, "wrong password")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.Empty(t, box)
}
