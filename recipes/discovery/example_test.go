package discovery_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/recipes/discovery"
	"github.com/docent-go/docent/zktest"
)

func Example() {
	srv, err := zktest.Start(zktest.Embedded())
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	c, err := srv.Connect(ctx)
	if err == nil {
		err = registerAndFind(ctx, c)
	}
	if err := errors.Join(err, srv.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: 10.0.0.5:8080 in eu-1
}

func registerAndFind(ctx context.Context, c *framework.Client) error {
	type Details struct {
		Zone string `json:"zone"`
	}
	services := discovery.New[Details](c, "/services")

	reg, err := services.Register(ctx, discovery.Instance[Details]{
		Name: "api", Address: "10.0.0.5", Port: 8080,
		Payload: Details{Zone: "eu-1"}, PayloadClass: "com.example.Details",
	})
	if err != nil {
		return err
	}
	defer reg.Close()

	api, err := services.Watch(ctx, "api")
	if err != nil {
		return err
	}
	defer api.Close()
	instance, err := api.Pick()
	if err != nil {
		return err
	}
	fmt.Println(instance.HostPort(), "in", instance.Payload.Zone)
	return nil
}
