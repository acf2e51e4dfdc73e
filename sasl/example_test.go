package sasl_test

import (
	"context"
	"log"
	"os"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/sasl"
)

func ExampleDigestMD5() {
	ctx, servers := context.Background(), os.Getenv("ZK_SERVERS")
	c, err := framework.Connect(ctx, servers, framework.WithSASL(sasl.DigestMD5("alice", os.Getenv("ZK_PASSWORD"))))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}
