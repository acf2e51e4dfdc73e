package grpcresolver_test

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery/grpcresolver"
)

func Example() {
	c, err := framework.Connect(context.Background(), "zk1,zk2,zk3")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer c.Close()
	creds := credentials.NewTLS(nil)

	conn, err := grpc.NewClient(grpcresolver.Target("api"),
		grpc.WithResolvers(grpcresolver.New(c, "/services")),
		grpc.WithDefaultServiceConfig(grpcresolver.RoundRobin),
		grpc.WithTransportCredentials(creds))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer conn.Close()
}
