package console

import (
	"crypto/rand"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	tokenCookie  = "belfry_token"
	noticeCookie = "belfry_notice"
	sessionLife  = 14 * 24 * time.Hour
)

// cookieName includes the port, because browsers share cookies among all the ports of a host.
func (v *visit) cookieName(name string) string {
	if _, port, err := net.SplitHostPort(v.r.Host); err == nil {
		return name + "_" + port
	}
	return name
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(v.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie with no life removes the cookie.
func (v *visit) setCookie(name, value string, life time.Duration) {
	cookie := &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	}
	if life == 0 {
		cookie.MaxAge = -1
	}
	http.SetCookie(v.w, cookie)
}

// signedIn checks the token on every request, so revoking it ends the session.
func signedIn(next handler) handler {
	return func(v *visit) error {
		caller, err := v.console.Service.Authenticate(v.ctx, v.cookie(tokenCookie))
		if err != nil {
			if v.scripted() || v.posted() || !hasStatus(err, http.StatusUnauthorized) {
				return err
			}
			return v.redirect(link("/signin", "next", v.r.URL.RequestURI()))
		}
		v.caller, v.can = caller, caller.Rights()
		if v.posted() && v.r.ParseForm() != nil {
			return refuse(http.StatusBadRequest, "the form is damaged, or larger than 4 MiB")
		}
		return next(v)
	}
}

// SignInPath makes a link that signs in with a token. It works once and does
// not hold the token, so it is worthless in a log or in a browser's history.
func (c *Console) SignInPath(token string) string {
	ticket := rand.Text()
	c.tickets.Store(ticket, token)
	return link("/signin", "ticket", ticket)
}

func (v *visit) signInForm() error {
	ticket := v.query("ticket")
	if token, found := v.console.tickets.LoadAndDelete(ticket); found {
		return v.startSession(token.(string))
	}
	if ticket == "" {
		return v.show(v.signInPage(""))
	}
	if _, err := v.console.Service.Authenticate(v.ctx, v.cookie(tokenCookie)); err == nil {
		return v.redirect("/")
	}
	return v.respond(http.StatusUnauthorized, v.signInPage("that link works once, and has been used; paste the token instead"))
}

func (v *visit) signIn() error { return v.startSession(strings.TrimSpace(v.r.PostFormValue("token"))) }

// localPath cannot be read as the address of another site.
var localPath = regexp.MustCompile(`^/[a-z][\w./%-]*(\?.*)?$`)

func (v *visit) startSession(token string) error {
	if _, err := v.console.Service.Authenticate(v.ctx, token); err != nil {
		refusal := v.refusal(err)
		return v.respond(refusal.Status, v.signInPage(refusal.Message))
	}
	v.setCookie(tokenCookie, token, sessionLife)
	if next := v.query("next"); localPath.MatchString(next) {
		return v.redirect(next)
	}
	return v.redirect("/")
}

func (v *visit) signOut() error {
	v.setCookie(tokenCookie, "", 0)
	return v.redirect("/signin")
}
