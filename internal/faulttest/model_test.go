package faulttest

import (
	"fmt"
	"math"
	"os"

	"github.com/anishathalye/porcupine"

	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/tree"
)

const registerCount = 2

// A register is a node as the model has it. The zero register does not exist.
type register struct {
	value  string
	writes int64
}

type registers [registerCount]register

func registerOf(node tree.Node) register {
	if node.Path == "" {
		return register{}
	}
	return register{string(node.Data), node.Version + 1}
}

func (r register) check(path string) tree.Op {
	if r.writes == 0 {
		return tree.CheckAbsent(path)
	}
	return tree.Check(path, r.writes-1)
}

// A call is a read of an area's registers, or a write, with what came of it.
type call struct {
	area       *area
	member     string
	start, end int64

	id      string           // "" for a read
	sets    []int            // these registers, to the id
	premise map[int]register // provided that these are so
	guard   *holding         // and that this grant stands

	outcome  outcome
	err      error
	revision tree.Revision
	saw      map[int]register // as it left them
}

type outcome string

const (
	succeeded outcome = ""
	refused   outcome = "refused" // its premise was false
	failed    outcome = "failed"  // for any other definite reason
	unknown   outcome = "unknown"
)

func (c *call) String() string {
	if c.id == "" {
		return fmt.Sprintf("read in %s on %s, from %d to %d: %v", c.area.root, c.member, c.start, c.end, c.saw)
	}
	return fmt.Sprintf("write %s in %s on %s, until %d, of %v if %v: %v, error %v", c.id, c.area.root, c.member, c.end, c.sets, c.premise, c.saw, c.err)
}

// after returns the registers as a call that succeeds leaves them.
func (c *call) after(state registers) registers {
	for _, i := range c.sets {
		state[i] = register{c.id, state[i].writes + 1}
	}
	return state
}

func (state registers) match(some map[int]register) bool {
	for i, r := range some {
		if state[i] != r {
			return false
		}
	}
	return true
}

var model = porcupine.Model{
	Init: func() any { return registers{} },
	Step: func(before, input, _ any) (bool, any) {
		state, c := before.(registers), input.(*call)
		if holds := state.match(c.premise); !holds || c.outcome == refused {
			return !holds && c.outcome == refused, state
		}
		state = c.after(state)
		return state.match(c.saw), state
	},
	DescribeOperation: func(input, _ any) string { return input.(*call).String() },
}

// checkLinearizable takes a write of unknown outcome as the journal has it. If it
// is there, it may have taken effect at any time after its call, but with the
// journal's result, which keeps the search short. If not, nobody may have seen it.
func (tr *trial) checkLinearizable(h *history) {
	var operations []porcupine.Operation
	for _, c := range h.calls {
		operation := porcupine.Operation{Input: c, Call: c.start, Return: c.end}
		if at, applied := h.position[c.id]; c.outcome == unknown && applied {
			resolved := *c
			resolved.saw = map[int]register{0: h.entries[at].state[0], 1: h.entries[at].state[1]}
			operation.Input, operation.Return = &resolved, math.MaxInt64
		} else if c.outcome == unknown || c.outcome == failed {
			continue
		}
		operations = append(operations, operation)
	}
	tr.tally.addMany("calls checked for linearizability", len(operations))
	switch porcupine.CheckOperationsTimeout(model, operations, testkit.Patience) {
	case porcupine.Ok:
	case porcupine.Unknown:
		tr.t.Errorf("the %d calls in %s are too hard to check, which is a fault of this test", len(operations), h.area.root)
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(model, operations, testkit.Patience)
		page := testkit.Must(os.CreateTemp(tr.t.ArtifactDir(), "*.html"))(tr.t)
		defer page.Close()
		testkit.OK(tr.t, porcupine.Visualize(model, info, page))
		tr.violated(linearizable, "no order explains the calls in %s; -artifacts keeps %s", h.area.root, page.Name())
	}
}
