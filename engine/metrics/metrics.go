// Package metrics reports an engine's status to Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(eng))
//
// Every series has the label member, the name of the engine that reports it. Those
// of a shard also have shard, its path; those of a cluster's member, as this one
// sees it, also have peer. Alert on paddock_ready.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/engine"
)

// A Source has a status. An [engine.Engine] is one. An application that reopens
// its engine can register, once, a Source that asks the latest.
type Source interface {
	Status() engine.Status
}

// NewCollector returns a collector that reads the status at each scrape. That asks
// no other member, and works without a quorum and after the engine has stopped.
//
// Engines with different names can share a registry. To tell namesakes apart, add
// a label with [prometheus.WrapRegistererWith].
func NewCollector(source Source) prometheus.Collector {
	labels := prometheus.Labels{"member": source.Status().Name}
	return &collector{
		source:    source,
		own:       describe(ownSeries, labels),
		shards:    describe(shardSeries, labels, "shard"),
		peers:     describe(peerSeries, labels, "peer"),
		livePeers: describe(livePeerSeries, labels, "peer"),
		writes: prometheus.NewDesc("paddock_write_duration_seconds",
			"Time that this member's transactions took, whatever came of them.", nil, labels),
	}
}

type collector struct {
	source           Source
	own              family[engine.Status]
	shards           family[replica]
	peers, livePeers family[engine.Member]
	writes           *prometheus.Desc
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	to <- c.writes
	c.own.describe(to)
	c.shards.describe(to)
	c.peers.describe(to)
	c.livePeers.describe(to)
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	status := c.source.Status()
	writes, err := prometheus.NewConstSummary(c.writes, status.Counters.Writes, status.Counters.WriteTime.Seconds(), nil)
	to <- orInvalid(c.writes, writes, err)
	c.own.collect(to, status)
	for _, shard := range status.Shards {
		c.shards.collect(to, replica{shard, status.Name}, shard.Path)
	}
	for _, peer := range status.Members {
		c.peers.collect(to, peer, peer.Name)
		if peer.Live {
			c.livePeers.collect(to, peer, peer.Name)
		}
	}
}

// A family is the series of one kind of subject, with a description for each.
type family[Subject any] struct {
	series []series[Subject]
	descs  []*prometheus.Desc
}

func describe[Subject any](all []series[Subject], constant prometheus.Labels, variable ...string) family[Subject] {
	f := family[Subject]{series: all}
	for _, s := range all {
		f.descs = append(f.descs, prometheus.NewDesc(s.name, s.help, variable, constant))
	}
	return f
}

func (f family[Subject]) describe(to chan<- *prometheus.Desc) {
	for _, desc := range f.descs {
		to <- desc
	}
}

func (f family[Subject]) collect(to chan<- prometheus.Metric, subject Subject, labels ...string) {
	for i, s := range f.series {
		metric, err := prometheus.NewConstMetric(f.descs[i], s.kind, s.read(subject), labels...)
		to <- orInvalid(f.descs[i], metric, err)
	}
}

// orInvalid hands a failure to the scrape, where a Must function would panic.
func orInvalid(desc *prometheus.Desc, metric prometheus.Metric, err error) prometheus.Metric {
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}
