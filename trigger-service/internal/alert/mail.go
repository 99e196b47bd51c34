package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"

	"github.com/wneessen/go-mail"

	"github.com/belfry/belfry/schemas"
)

// The schemes of a mail server's URL.
const (
	withStartTLS = "smtp"
	withTLS      = "smtps"
	withoutTLS   = "smtp+insecure"
)

var mailPorts = map[string]string{withStartTLS: "587", withTLS: "465", withoutTLS: "25"}

// mail trusts the given roots, or the system's if that is nil.
func (c *Channel) mail(ctx context.Context, server *url.URL, m schemas.Alert, roots *x509.CertPool) error {
	letter := mail.NewMsg()
	if err := errors.Join(letter.From(c.From), letter.To(c.To...)); err != nil {
		return err
	}
	letter.Subject(headline(m))
	letter.SetMessageIDWithValue(m.ID + "@belfry")
	letter.SetUserAgent("Belfry")
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, headline(m)+"\n\n"+details(m, schemas.MaxAlertItems))

	secure := &tls.Config{ServerName: server.Hostname(), RootCAs: roots, MinVersion: tls.VersionTLS12}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), mailPorts[server.Scheme])))
	if err != nil {
		return err
	}
	// The library neither heeds ctx once it is connected nor closes after a refused login.
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	session, policy := conn, mail.NoTLS
	switch server.Scheme {
	case withStartTLS:
		policy = mail.TLSMandatory
	case withTLS:
		session = tls.Client(conn, secure)
	}
	options := []mail.Option{
		mail.WithTLSPolicy(policy), mail.WithTLSConfig(secure),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return session, nil }),
	}
	if server.User != nil {
		password, _ := server.User.Password()
		options = append(options, mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin),
			mail.WithUsername(server.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(server.Hostname(), options...)
	if err != nil {
		return err
	}
	// A server that has taken the mail may still fumble the goodbye.
	if err := client.DialAndSendWithContext(ctx, letter); !letter.IsDelivered() {
		return err
	}
	return nil
}
