package framework

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// goodLists maps a list as it was typed to its clean form.
var goodLists = map[string]string{
	"zk1":                          "zk1:2181",
	"\tzk1:1 , zk2:2,\r\n":         "zk1:1,zk2:2",
	"\uFEFFzk1\r\nzk2\r\n":         "zk1:2181,zk2:2181",
	"zk1,zk1:2181":                 "zk1:2181",
	"zk1:2181/":                    "zk1:2181",
	"zk1,zk2/app/prod/\n":          "zk1:2181,zk2:2181/app/prod",
	"zk://zk1:1,zk://zk2:2/app":    "zk1:1,zk2:2/app",
	"zookeeper://zk_1.test.":       "zk_1.test.:2181",
	"127.0.0.1,[::1]:2182,[::1]":   "127.0.0.1:2181,[::1]:2182,[::1]:2181",
	"::1,2001:db8::7,[fe80::1%lo]": "[::1]:2181,[2001:db8::7]:2181,[fe80::1%lo]:2181",
}

// badLists maps a list to what its error must name.
var badLists = map[string]string{
	"": "empty", ", \n": "empty", "/app": "empty", "zk1:port": `"port"`, "zk1:65536": `"65536"`, "zk1:0": `"0"`,
	"zk1:": `"zk1:"`, ":2181": `":2181"`, "zk1,2181": `"2181"`, "zk1:1;zk2:2": `"zk1:1;zk2:2"`, "10.0.0:2181": `"10.0.0"`,
	"::1:2181": "brackets", "[::1": `"[::1"`, "http://zk1": `http://`, "myzk://zk1": `myzk://`,
	"zk1/app,zk2/app": "chroot", "zk1/a//b": "doubled", "zk1/../b": `".."`, "app:hunter2@zk1": "WithDigestAuth",
}

func TestServerListsAsPeopleTypeThem(t *testing.T) {
	for list, want := range goodLists {
		names, chroot, err := parseServers(list)
		assert.NoError(t, err)
		assert.Equal(t, want, strings.Join(names, ",")+chroot)
	}
	for list, part := range badLists {
		_, _, err := parseServers(list)
		if assert.ErrorContains(t, err, part, "%q", list) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func FuzzServerList(f *testing.F) {
	for _, lists := range []map[string]string{goodLists, badLists} {
		for list := range lists {
			f.Add(list)
		}
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, chroot, err := parseServers(list)
		if err != nil {
			return
		}
		for _, name := range names {
			_, _, err := net.SplitHostPort(name)
			require.NoError(t, err)
		}
		require.NoError(t, ValidatePath(chroot+"/node"))
		again, _, err := parseServers(strings.Join(names, ","))
		require.NoError(t, err)
		require.Equal(t, names, again)
	})
}

func TestClientAddressesOfADynamicConfiguration(t *testing.T) {
	assert.Equal(t, []string{"zk1:2181", "client.test:2182", "[::1]:2183"}, clientAddresses(`server.1=zk1:2888:3888:participant;0.0.0.0:2181
server.2=zk2:2888:3888:observer;client.test:2182
server.3=[::1]:2888:3888:participant;[::]:2183
server.4=zk4:2888:3888:participant
version=100000000`))
}

func FuzzEscape(f *testing.F) {
	for _, text := range []string{"", ".", "..", "%", "%2F", "a/b", "../x", "小王", "😀", "\x00\xff", "\uFFFD", "order 17"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path := Join("/folder", Escape(text))
		require.NoError(t, ValidatePath(path))
		parent, name := Split(path)
		require.Equal(t, "/folder", parent)
		require.Equal(t, text, Unescape(name))
		if plain := Unescape(text); plain != text {
			require.Equal(t, text, Escape(plain))
		}
	})
}
