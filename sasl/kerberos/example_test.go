package kerberos_test

import (
	"context"
	"log"
	"os"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/sasl/kerberos"
)

func ExampleKeytab() {
	ctx, servers := context.Background(), os.Getenv("ZK_SERVERS")
	login, err := kerberos.Keytab("app@EXAMPLE.COM", "/etc/app.keytab")
	if err != nil {
		log.Fatal(err)
	}
	c, err := framework.Connect(ctx, servers, framework.WithSASL(login))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}
