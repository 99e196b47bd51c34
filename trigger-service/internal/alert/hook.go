package alert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// hooks follows no redirect, so an alert goes only where an admin said.
var hooks = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// postSigned signs as the Standard Webhooks specification says.
func (c *Channel) postSigned(ctx context.Context, m schemas.Alert, now time.Time) error {
	signer, err := standardwebhooks.NewWebhook(c.Secret)
	if err != nil {
		return err
	}
	body := wire.MustMarshal(m)
	signature, err := signer.Sign(m.ID, now, body)
	if err != nil {
		return err
	}
	return c.post(ctx, body, http.Header{
		"Webhook-Id": {m.ID}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
	})
}

// post tells nothing of the answer but its status, as the rest may echo the URL.
func (c *Channel) post(ctx context.Context, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Belfry"}}
	maps.Copy(request.Header, header)
	response, err := hooks.Do(request)
	if err != nil {
		// The outer error quotes the URL.
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// chatItems keeps a message within the 4,000 characters that chat servers show whole.
const chatItems = 7

// Slack reads mentions and links between angle brackets, and a backtick could end the block.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

// chatMessage puts the details in a code block, where no markup is read.
func chatMessage(m schemas.Alert) []byte {
	text := headline(m)
	if len(m.Items) > 0 {
		text += "\n```\n" + chatEscaper.Replace(details(m, chatItems)) + "```"
	}
	return wire.MustMarshal(map[string]any{"text": text, "unfurl_links": false, "unfurl_media": false})
}
