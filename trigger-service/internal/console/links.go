package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/belfry/belfry/schemas/resource"
)

// link adds pairs of names and values to a path, leaving out the empty ones.
func link(path string, pairs ...string) string { return linkWith(path, url.Values{}, pairs) }

// here is the first page of this list, with some filters changed.
func (v *visit) here(pairs ...string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	return linkWith(v.r.URL.Path, query, pairs)
}

func linkWith(path string, query url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func jobURL(name string) string { return "/jobs/" + url.PathEscape(name) }

func runURL(id string) string { return "/runs/" + url.PathEscape(id) }

// triggerURL is the trigger's page, or with an action such as /edit a page below it.
func triggerURL(ref resource.TriggerRef, action string) string {
	return link(jobURL(ref.Job)+"/triggers/"+url.PathEscape(ref.Name)+action, "owner", ref.Owner)
}

func refOf(t resource.Trigger) resource.TriggerRef {
	return resource.TriggerRef{Job: t.Job, Name: t.Name, Owner: t.Owner}
}

// managementURL is the page of one of the queues or exchanges in RabbitMQ's UI, if there is one.
func (c *Console) managementURL(kind, name string) string {
	if c.ManagementURL == "" {
		return ""
	}
	return strings.TrimSuffix(c.ManagementURL, "/") + "/#/" + kind + "/" + url.PathEscape(c.VirtualHost) + "/" + url.PathEscape(name)
}
