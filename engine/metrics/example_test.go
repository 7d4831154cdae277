package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/engine/metrics"
)

func ExampleNewCollector() {
	eng, err := engine.Open(engine.Config{InMemory: true, Name: "app-0"})
	if err != nil {
		log.Fatal(err)
	}
	defer eng.Close()

	registry := prometheus.NewRegistry() // to serve with promhttp.HandlerFor
	registry.MustRegister(metrics.NewCollector(eng))

	if _, err := eng.Put(context.Background(), "/config/limit", nil); err != nil {
		log.Fatal(err)
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == "paddock_shard_nodes" {
			fmt.Println(family.GetHelp(), family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: Nodes in the shard. 3
}
