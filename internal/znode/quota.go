package znode

import "github.com/paddock/paddock/tree"

// A quota tracks the subtree of a node that has a limit. Only the limit is
// stored, in the node's record; the usage is derived.
type quota struct {
	path        string
	used, limit tree.Quota
}

func quotaByPath(a, b quota) bool { return a.path < b.path }

func sum(a, b tree.Quota) tree.Quota {
	return tree.Quota{Nodes: a.Nodes + b.Nodes, Bytes: a.Bytes + b.Bytes}
}

// usageOf returns what one node uses; nil stands for no node.
func usageOf(r *Record) tree.Quota {
	if r == nil {
		return tree.Quota{}
	}
	return tree.Quota{Nodes: 1, Bytes: int64(len(r.data))}
}

func limitOf(r *Record) tree.Quota {
	if r == nil {
		return tree.Quota{}
	}
	return r.extra.limit
}

func growthOf(before, after *Record) tree.Quota {
	was, is := usageOf(before), usageOf(after)
	return tree.Quota{Nodes: is.Nodes - was.Nodes, Bytes: is.Bytes - was.Bytes}
}

// admit returns ErrQuota if swapping the records would grow a subtree past its limit.
func (s *state) admit(before, after *Record) error {
	if s.quotas.Len() == 0 {
		return nil
	}
	exceeds := func(used, growth, limit int64) bool { return growth > 0 && limit > 0 && used+growth > limit }
	growth := growthOf(before, after)
	for path := after.Path; path != ""; path = Above(path) {
		q, _ := s.quotas.Get(quota{path: path})
		if exceeds(q.used.Nodes, growth.Nodes, q.limit.Nodes) || exceeds(q.used.Bytes, growth.Bytes, q.limit.Bytes) {
			return tree.ErrQuota
		}
	}
	return nil
}

// account brings the quotas up to date with a swap of the records at path.
func (s *state) account(path string, before, after *Record) {
	if s.quotas.Len() > 0 {
		s.charge(path, growthOf(before, after))
	}
	switch limit := limitOf(after); limit {
	case limitOf(before):
	case tree.Quota{}:
		s.quotas.remove(quota{path: path})
	default:
		q, tracked := s.quotas.Get(quota{path: path})
		if !tracked {
			q.used = s.measure(after)
		}
		s.quotas.put(quota{path, q.used, limit})
	}
}

// charge adds growth to every quota that covers path.
func (s *state) charge(path string, growth tree.Quota) {
	if growth == (tree.Quota{}) {
		return
	}
	for ; path != ""; path = Above(path) {
		if q, ok := s.quotas.Get(quota{path: path}); ok {
			q.used = sum(q.used, growth)
			s.quotas.put(q)
		}
	}
}

// measure returns what r and its descendants use.
func (s *state) measure(r *Record) tree.Quota {
	used := usageOf(r)
	for child := range s.children(r, "") {
		used = sum(used, s.measure(child))
	}
	return used
}
