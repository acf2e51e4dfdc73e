// Package interop tests that docent shares its recipes' nodes with Curator,
// kazoo and go-zookeeper's Lock. One Java and one Python process, from
// testdata, take commands on their input and use the same real server as the
// tests. On Debian:
//
//	apt-get install zookeeper default-jdk-headless libcurator-recipes-java libcurator-discovery-java python3-kazoo
//	DOCENT_TEST_SERVER=real go test -C test ./interop
//
// Without that variable the tests are skipped. With it, a missing peer fails them.
package interop
