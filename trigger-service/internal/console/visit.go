package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// visit is one request, and what its page needs to know about the reader.
type visit struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context

	// caller is nil until the reader has signed in.
	caller *service.Caller
	can    service.Rights
	zone   *time.Location
	now    time.Time
	// notice tells of the change that led to this page.
	notice string
}

func (c *Console) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{console: c, w: w, r: r, ctx: r.Context(), zone: time.UTC, now: c.Service.Now()}
	// The script sets this cookie.
	if cookie, err := r.Cookie("belfry_zone"); err == nil {
		if zone, err := schedule.LoadZone(cookie.Value); err == nil {
			v.zone = zone
		}
	}
	return v
}

func (v *visit) posted() bool { return v.r.Method == http.MethodPost }

// scripted says that the request comes from the page's script, and not from following a link.
func (v *visit) scripted() bool { return v.r.Header.Get("Belfry-Script") != "" }

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

const pageSize = 50

func (v *visit) paging(limit int) resource.Paging {
	return resource.Paging{Cursor: v.query("cursor"), Limit: limit}
}

func (v *visit) show(page templ.Component) error { return v.respond(http.StatusOK, page) }

func (v *visit) respond(status int, page templ.Component) error {
	if notice := v.cookie(noticeCookie); notice != "" && !v.scripted() {
		v.notice, _ = url.QueryUnescape(notice)
		v.setCookie(noticeCookie, "", 0)
	}
	var body bytes.Buffer
	if err := page.Render(v.ctx, &body); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // The reader has left.
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// done follows a change: if that worked, it leads to a page that says so.
func (v *visit) done(err error, to, format string, args ...any) error {
	if err != nil {
		return err
	}
	v.setCookie(noticeCookie, url.QueryEscape(fmt.Sprintf(format, args...)), time.Minute)
	return v.redirect(to)
}

func refuse(status int, message string) error {
	return &resource.Error{Status: status, Message: message}
}

// errNotAllowed keeps a reader from filling in a form whose use case would refuse it.
var errNotAllowed = refuse(http.StatusForbidden, "this token may not make that change")

func (v *visit) refusal(err error) *resource.Error {
	refusal, expected := service.Refusal(err)
	if !expected && v.ctx.Err() == nil {
		v.console.Log.Error("a console request failed", "error", err)
	}
	return refusal
}

func (v *visit) fail(err error) {
	refusal := v.refusal(err)
	_ = v.respond(refusal.Status, v.errorPage(refusal)) // It fails only if the reader has left.
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*resource.Error](err)
	return ok && refusal.Status == status
}
