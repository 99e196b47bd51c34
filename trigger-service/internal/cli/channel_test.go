package cli_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestAChannelFromCreationToItsFirstAlert(t *testing.T) {
	sh, site := online(t)
	posts := make(chan string, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/hunter2" {
			posts <- string(body)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer chat.Close()

	assert.Contains(t, sh.refused("channel create team --kind slack --url chat"), "--url: must be a URL")
	assert.Regexp(t, `^whsec_\S+\n$`, sh.ok("channel create team --kind webhook --url", chat.URL))
	_, complaint := sh.exits(1, "channel test team")
	assert.Contains(t, complaint, "answered 404")
	sh.piping(chat.URL + "/hunter2\n").ok("channel create team --replace --kind slack --url -")
	sh.ok("channel test team")
	assert.Contains(t, nodetest.Receive(t, posts), "Belfry: a test of channel team")

	sh.ok("job create close --events --notify", "{on: [failed, recovered], channel: team}")
	site.Work("close", func(context.Context, *nodetest.Task) error { return worker.Permanent(assert.AnError) })
	sh.ok("job run close")
	assert.Contains(t, nodetest.Receive(t, posts), "Belfry: close failed")
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, `team +sent +1 +close failed`, sh.ok("alert list")) })
	assert.Regexp(t, `Latest alert:? +close failed`, sh.ok("channel show team"))

	sh.ok("channel create ops --kind mail --url smtp://belfry:hunter2@mail.example.com --from belfry@example.com --to a@example.com,b@example.com")
	assert.Regexp(t, `ops +mail +mail.example.com +a@example.com, b@example.com`, sh.ok("channel list"))
	sh.ok("channel delete ops --yes")
	assert.Len(t, decoded[[]resource.Channel](sh, "channel list"), 1)
}
