// Package address reads the URLs of MySQL and RabbitMQ without ever repeating
// their passwords.
package address

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A comma separates two URLs only in front of a scheme, so a password may hold one.
var separator = regexp.MustCompile(`,\s*([a-z]+://)`)

// ParseList reads one or more URLs, separated by commas, each with one of the schemes.
func ParseList(list string, schemes ...string) ([]*url.URL, error) {
	form := schemes[0] + "://user:password@host:port/name"
	var urls []*url.URL
	for text := range strings.SplitSeq(separator.ReplaceAllString(strings.TrimSpace(list), "\n$1"), "\n") {
		// The parser's own error would quote the password, and so would a host
		// that is really the front of an unescaped one.
		u, err := url.Parse(text)
		if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
			return nil, fmt.Errorf("the address is not of the form %s (percent-encode characters such as / ? # @ in a password)", form)
		}
		if !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" {
			return nil, fmt.Errorf("the address is not of the form %s", form)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

// Hosts names the servers, for messages.
func Hosts(urls []*url.URL) string {
	hosts := make([]string, len(urls))
	for i, u := range urls {
		hosts[i] = u.Host
	}
	return strings.Join(hosts, ", ")
}
