package framework

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "2181"

var knownScheme = regexp.MustCompile(`(?i)(^|[,\s])(zk|zookeeper)://`)

// parseServers splits a server list into host:port names and a chroot.
func parseServers(list string) (names []string, chroot string, err error) {
	if strings.Contains(list, "@") {
		// Say nothing of the list itself, which seems to hold a password.
		return nil, "", invalid(`the server list has an "@"; give credentials with WithDigestAuth`)
	}
	list = strings.TrimFunc(list, isSeparator)
	list = knownScheme.ReplaceAllString(list, "$1")
	if scheme, _, found := strings.Cut(list, "://"); found {
		return nil, "", invalid(fmt.Sprintf("the server list has the unknown scheme in %q", scheme+"://"))
	}
	hosts, root, _ := strings.Cut(list, "/")
	if strings.ContainsAny(root, ",\r\n") {
		return nil, "", invalid(fmt.Sprintf("the chroot in %q must come once, after the last server", "/"+root))
	}
	if chroot, err = cleanNamespace(root); err != nil {
		return nil, "", err
	}
	for _, host := range strings.FieldsFunc(hosts, isSeparator) {
		name, err := parseServer(host)
		if err != nil {
			return nil, "", invalid(fmt.Sprintf("server %q: %v", host, err))
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, "", invalid("the server list is empty")
	}
	return names, chroot, nil
}

func isSeparator(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) }

func parseServer(server string) (string, error) {
	if addr, err := netip.ParseAddr(server); err == nil && addr.Is6() {
		// In "::1:2181" the last group could be a port.
		at := strings.LastIndexByte(server, ':')
		if _, err := netip.ParseAddr(server[:at]); err == nil && len(server[at+1:]) == 4 && isPort(server[at+1:]) {
			return "", errors.New("put an IPv6 address in brackets, as in [::1]:2181")
		}
		return net.JoinHostPort(server, defaultPort), nil
	}
	if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
		server += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(server)
	switch {
	case err != nil:
		return "", errors.New("want host, host:port or [IPv6]:port")
	case !isPort(port):
		return "", fmt.Errorf("%q is not a port", port)
	case !isHost(host):
		return "", fmt.Errorf("%q is not a host", host)
	}
	return net.JoinHostPort(host, port), nil
}

func isPort(s string) bool {
	n, err := strconv.ParseUint(s, 10, 16)
	return err == nil && n > 0
}

func isHost(s string) bool {
	if _, err := netip.ParseAddr(s); err == nil {
		return true
	}
	// Digits alone are a stray port or a broken address.
	return strings.ContainsFunc(s, unicode.IsLetter) && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	})
}
