package hub

import (
	"iter"

	"github.com/paddock/paddock/internal/znode"
)

// A topic is the subscriptions of one scope. They share its batches, so a
// change is matched and stored once, however many of them there are.
type topic struct {
	scope   Scope
	subs    []*Subscription
	matched *batch // what the Publish under way has found so far
}

// all yields the topic's subscriptions. The loop may remove the one it is given.
func (t *topic) all(yield func(*Subscription) bool) {
	for i := len(t.subs) - 1; i >= 0 && yield(t.subs[i]); i-- {
		continue
	}
}

// An index finds the subscriptions that a change concerns, in time that
// depends on the depth of its path and not on how many others there are.
type index struct {
	topics  [Subtree + 1]map[string]*topic // by reach, then path
	len     int                            // subscriptions
	touched []*topic                       // scratch space of match
}

func (x *index) add(s *Subscription) {
	byPath := x.topics[s.scope.Reach]
	if byPath == nil {
		byPath = make(map[string]*topic)
		x.topics[s.scope.Reach] = byPath
	}
	t := byPath[s.scope.Path]
	if t == nil {
		t = &topic{scope: s.scope}
		byPath[s.scope.Path] = t
	}
	s.topic, s.slot = t, len(t.subs)
	t.subs = append(t.subs, s)
	x.len++
}

func (x *index) remove(s *Subscription) {
	t, last := s.topic, len(s.topic.subs)-1
	t.subs[s.slot] = t.subs[last]
	t.subs[s.slot].slot = s.slot
	t.subs[last] = nil
	t.subs = t.subs[:last]
	if last == 0 {
		delete(x.topics[t.scope.Reach], t.scope.Path)
	}
	s.topic = nil
	x.len--
}

// all yields every subscription. The loop may remove the one it is given.
func (x *index) all(yield func(*Subscription) bool) {
	for _, byPath := range x.topics {
		for _, t := range byPath {
			for s := range t.all {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// match yields each topic that some of the changes concern, with those changes.
// The loop must run to its end.
func (x *index) match(shard uint64, changes []znode.Change) iter.Seq2[*topic, *batch] {
	return func(yield func(*topic, *batch) bool) {
		for _, c := range changes {
			path := c.Record.Path
			x.collect(x.topics[Node][path], shard, c)
			x.collect(x.topics[Children][path], shard, c)
			x.collect(x.topics[Children][znode.Above(path)], shard, c)
			for ; path != "" && len(x.topics[Subtree]) > 0; path = znode.Above(path) {
				x.collect(x.topics[Subtree][path], shard, c)
			}
		}
		for _, t := range x.touched {
			yield(t, t.matched)
			t.matched = nil
		}
		clear(x.touched)
		x.touched = x.touched[:0]
	}
}

func (x *index) collect(t *topic, shard uint64, c znode.Change) {
	if t == nil {
		return
	}
	if t.matched == nil {
		t.matched = &batch{shard: shard}
		x.touched = append(x.touched, t)
	}
	t.matched.changes = append(t.matched.changes, c)
	t.matched.weight.Events++
	t.matched.weight.Bytes += cost(c)
}
