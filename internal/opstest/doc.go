// Package opstest has only tests. Through the public API of package engine, they
// do to a cluster what operators and their machines do: fill and damage disks,
// mix up credentials, add and remove members, deploy, back up and recover.
package opstest
