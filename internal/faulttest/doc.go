// Package faulttest shows that Paddock keeps its promises under faults. It has
// only tests.
//
// TestRandomFaults runs callers on every member of an in-process cluster while a
// seeded plan breaks it, then heals the cluster and checks all that they saw. A
// seed fixes the cluster and its faults, but not the interleaving, so a failure
// may need several runs to show again.
//
//	go test ./internal/faulttest -run RandomFaults -v -schedules 500 -together 6 -timeout 1h
//	go test ./internal/faulttest -run RandomFaults -seed 17 -count 20
//
// TestSabotageIsCaught shows that those checks can fail. It builds the test again
// with one safeguard of the product broken, for each of several.
//
//	go test ./internal/faulttest -run Sabotage -v -sabotage -timeout 1h
//
// The tests of processes use real sockets and directories, SIGKILL and SIGSTOP.
package faulttest
