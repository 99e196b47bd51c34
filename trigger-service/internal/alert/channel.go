package alert

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

// Channel is a way to reach people. Its URL and Secret must not leave the node.
type Channel struct {
	Name      string    `json:"-"`
	CreatedAt time.Time `json:"-"`
	Kind      string    `json:"kind"`
	URL       string    `json:"url"`
	Secret    string    `json:"secret,omitempty"`
	From      string    `json:"from,omitempty"`
	To        []string  `json:"to,omitempty"`
}

const (
	maxURL        = 2000
	maxAddress    = 254
	maxRecipients = 50
)

var urlSchemes = map[string][]string{
	resource.Webhook: {"https", "http"},
	resource.Slack:   {"https", "http"},
	resource.Mail:    {withStartTLS, withTLS, withoutTLS},
}

// NewChannel checks a request, and makes a webhook's secret. No problem quotes the URL.
func NewChannel(request resource.NewChannel, now time.Time) (*Channel, definition.Problems) {
	c := &Channel{Name: request.Name, CreatedAt: now, Kind: request.Kind, URL: request.URL, From: request.From, To: request.To}
	var problems definition.Problems
	if err := schemas.CheckName(c.Name); err != nil {
		problems.Addf("name", "%v", err)
	}
	schemes, known := urlSchemes[c.Kind]
	switch u, err := url.Parse(c.URL); {
	case !known:
		problems.Addf("kind", "%.40q is not one of %s", c.Kind, strings.Join(slices.Sorted(maps.Keys(urlSchemes)), ", "))
		return c, problems
	case len(c.URL) > maxURL:
		problems.Addf("url", "is %d bytes long; the limit is %d", len(c.URL), maxURL)
	case err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme):
		problems.Addf("url", "must be a URL that starts with %s://, with any special character in its password percent-encoded", strings.Join(schemes, ":// or "))
	case c.Kind == resource.Mail && (strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != ""):
		problems.Addf("url", "must end after the host and port; percent-encode any special character in its password")
	case u.Scheme == withoutTLS && u.User != nil:
		problems.Addf("url", "%s:// would send the password unencrypted; use %s:// or %s://", withoutTLS, withStartTLS, withTLS)
	}
	if c.Kind == resource.Webhook {
		key := make([]byte, 32)
		rand.Read(key)
		c.Secret = "whsec_" + base64.StdEncoding.EncodeToString(key)
	}
	return c, append(problems, c.checkAddresses()...)
}

func (c *Channel) checkAddresses() (problems definition.Problems) {
	if c.Kind != resource.Mail {
		if c.From != "" || len(c.To) > 0 {
			problems.Addf("kind", "%s takes no sender or recipients; only mail does", c.Kind)
		}
		return problems
	}
	check := func(field, address string) {
		if _, err := mail.ParseAddress(address); err != nil || len(address) > maxAddress {
			problems.Addf(field, "%.60q is not a mail address", address)
		}
	}
	check("from", c.From)
	if len(c.To) == 0 || len(c.To) > maxRecipients {
		problems.Addf("to", "has %d recipients; give 1 to %d", len(c.To), maxRecipients)
		return problems
	}
	for i, address := range c.To {
		check(fmt.Sprintf("to[%d]", i), address)
	}
	return problems
}

// Shown is the channel without its secrets.
func (c *Channel) Shown() resource.Channel {
	shown := resource.Channel{Name: c.Name, Kind: c.Kind, From: c.From, To: c.To, CreatedAt: c.CreatedAt}
	if u, err := url.Parse(c.URL); err == nil {
		shown.Host = u.Host
	}
	return shown
}

// Send tries once, for up to SendTimeout. Its error holds no secret.
func (c *Channel) Send(ctx context.Context, m schemas.Alert, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, SendTimeout)
	defer cancel()
	u, err := url.Parse(c.URL)
	switch {
	case err != nil || urlSchemes[c.Kind] == nil:
		return fmt.Errorf("the stored channel %s does not load; replace it", c.Name)
	case c.Kind == resource.Webhook:
		err = c.postSigned(ctx, m, now)
	case c.Kind == resource.Slack:
		err = c.post(ctx, chatMessage(m), nil)
	default:
		err = c.mail(ctx, u, m, nil)
	}
	if err != nil && ctx.Err() == context.DeadlineExceeded {
		return fmt.Errorf("%s did not answer in time", u.Host)
	}
	return err
}
