// Registry is a service registry with live configuration. Each instance registers
// itself, and serves the live instances and the configuration on loopback.
//
// Alone, keeping nothing, on a free port that it logs:
//
//	go run ./examples/registry
//
// As three, of which any one may be killed and started again:
//
//	go build ./examples/registry
//	export PADDOCK_SECRET=$(openssl rand -base64 32)
//	export PADDOCK_PEERS=r1=127.0.0.1:7411,r2=127.0.0.1:7412,r3=127.0.0.1:7413
//	for i in 1 2 3; do ./registry -name r$i -dir registry-data/r$i -port 808$i & done
//
//	curl -X PUT -d '{"greeting": "hello", "limit": 10}' 127.0.0.1:8081/config
//	curl 127.0.0.1:8082/config
//	curl 127.0.0.1:8083/instances
//
// An instance begins to answer once it has registered, which takes a quorum. From
// then on it reads its own copy, which works without one but may lag, even behind
// its own PUT. A killed instance stays listed for five seconds or so.
// There is no authentication: any process on the machine may set the configuration.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/examples/internal/instance"
)

func main() {
	port := flag.Uint("port", 0, "the HTTP `port` on loopback; by default, any that is free")
	instance.Main(func(ctx context.Context, eng *engine.Engine) error {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return err
		}
		defer listener.Close()
		return serve(ctx, eng, listener)
	})
}
