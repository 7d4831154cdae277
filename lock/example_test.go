package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/paddock/paddock/engine"
	"github.com/paddock/paddock/lock"
	"github.com/paddock/paddock/session"
	"github.com/paddock/paddock/tree"
	"github.com/paddock/paddock/watch"
)

// demo opens a lone member in memory, and a session on it.
func demo() (context.Context, *engine.Engine, *session.Session) {
	ctx := context.Background()
	eng, err := engine.Open(engine.Config{InMemory: true, Name: "app-0"})
	check(err)
	sess, err := eng.NewSession(ctx)
	check(err)
	return ctx, eng, sess
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleMutex() {
	ctx, eng, sess := demo()
	defer eng.Close()

	billing := lock.NewMutex(sess, "/locks/billing")
	grant, err := billing.Lock(ctx)
	check(err)
	_, err = billing.TryLock(ctx)
	fmt.Println(err)

	// The guard lets the write through only while the lock is held.
	_, err = eng.Multi(grant.Context(), grant.Guard(), tree.Put("/billed", []byte("March")))
	fmt.Println("while held:", err)
	check(grant.Unlock(ctx))
	_, err = eng.Multi(ctx, grant.Guard(), tree.Put("/billed", []byte("April")))
	fmt.Println("fenced afterwards:", errors.Is(err, tree.ErrFenced))
	// Output:
	// lock: held or awaited by another: /locks/billing
	// while held: <nil>
	// fenced afterwards: true
}

func ExampleRWMutex() {
	ctx, eng, sess := demo()
	defer eng.Close()

	schema := lock.NewRWMutex(sess, "/locks/schema")
	for range 2 {
		grant, err := schema.RLock(ctx)
		check(err)
		defer func() { check(grant.Unlock(ctx)) }()
	}
	_, err := schema.TryLock(ctx)
	fmt.Println("a writer must wait:", errors.Is(err, lock.ErrHeld))
	// Output: a writer must wait: true
}

func ExampleQueue() {
	ctx, eng, sess := demo()
	defer eng.Close()

	grant, err := lock.NewMutex(sess, "/locks/billing").Lock(ctx)
	check(err)
	defer func() { check(grant.Unlock(ctx)) }()
	for entry := range lock.Queue(eng.View(), "/locks/billing") {
		fmt.Println(entry.Member, entry.Mode, entry.Held)
	}
	// Output: app-0 write true
}

func ExampleGrant_Downgrade() {
	ctx, eng, sess := demo()
	defer eng.Close()

	schema := lock.NewRWMutex(sess, "/locks/schema")
	writing, err := schema.Lock(ctx)
	check(err)
	reading, err := writing.Downgrade(ctx)
	check(err)
	defer func() { check(reading.Unlock(ctx)) }()

	_, err = schema.TryLock(ctx)
	fmt.Println("another may write:", err == nil)
	_, err = schema.TryRLock(ctx)
	fmt.Println("another may read:", err == nil)
	// Output:
	// another may write: false
	// another may read: true
}

func ExampleAll() {
	ctx, eng, sess := demo()
	defer eng.Close()

	set, err := lock.All(ctx, sess, map[string]lock.Mode{
		"/locks/accounts/ada": lock.Write,
		"/locks/accounts/bob": lock.Write,
		"/locks/rates":        lock.Read,
	})
	check(err)
	defer func() { check(set.Unlock(ctx)) }()

	_, err = eng.Multi(set.Context(), append(set.Guards(),
		tree.Put("/accounts/ada", []byte("90")),
		tree.Put("/accounts/bob", []byte("110")),
	)...)
	fmt.Println("transferred:", err == nil)
	// Output: transferred: true
}

func ExampleSemaphore() {
	ctx, eng, sess := demo()
	defer eng.Close()

	exports := lock.NewSemaphore(sess, "/limits/exports", 2)
	for range 3 {
		_, err := exports.TryAcquire(ctx)
		fmt.Println("admitted:", err == nil)
	}
	// Output:
	// admitted: true
	// admitted: true
	// admitted: false
}

func ExampleElection() {
	ctx, eng, sess := demo()
	defer eng.Close()

	election := lock.NewElection(sess, "/leaders/scheduler")
	grant, err := election.Campaign(ctx, []byte("app-0:8080"))
	check(err)

	for leader, err := range election.Follow(ctx) {
		check(err)
		if leader.Path == "" {
			fmt.Println("nobody leads")
			break
		}
		fmt.Printf("%s leads\n", leader.Data)
		check(grant.Unlock(ctx)) // resign
	}
	// Output:
	// app-0:8080 leads
	// nobody leads
}

func ExampleLead() {
	ctx, eng, _ := demo()
	defer eng.Close()

	err := lock.Lead(ctx, eng, "/leaders/scheduler", []byte("app-0:8080"), func(ctx context.Context, grant *lock.Grant) error {
		// A service would go on here until ctx ends.
		fmt.Println("scheduling")
		_, err := eng.Multi(ctx, grant.Guard(), tree.Put("/schedule", []byte("nightly")))
		return err
	})
	fmt.Println("resigned:", err)
	// Output:
	// scheduling
	// resigned: <nil>
}

func ExampleBarrier() {
	ctx, eng, sess := demo()
	defer eng.Close()

	migration := lock.NewBarrier(sess, "/barriers/migration")
	check(migration.Raise(ctx))
	var servers sync.WaitGroup
	servers.Go(func() {
		check(migration.Wait(ctx))
		fmt.Println("serving")
	})
	fmt.Println("migrating")
	check(migration.Lower(ctx))
	servers.Wait()
	// Output:
	// migrating
	// serving
}

func ExampleDoubleBarrier() {
	ctx, eng, sess := demo()
	defer eng.Close()

	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			fmt.Println("ready")
			participant, err := lock.NewDoubleBarrier(sess, "/barriers/step", 2).Enter(ctx)
			check(err)
			fmt.Println("working")
			check(participant.Leave(ctx))
			fmt.Println("done")
		})
	}
	workers.Wait()
	// Output:
	// ready
	// ready
	// working
	// working
	// done
	// done
}

func ExampleWorkQueue() {
	ctx, eng, sess := demo()
	defer eng.Close()

	mail := lock.NewWorkQueue(sess, "/queues/mail")
	check(mail.Put(ctx, []byte("newsletter")))
	check(mail.Put(ctx, []byte("password-reset"), lock.Priority(1)))
	check(mail.Put(ctx, []byte("reminder"), lock.Delay(10*time.Millisecond)))

	for mail.Len() > 0 {
		task, err := mail.Take(ctx)
		check(err)
		fmt.Printf("sending %s\n", task.Data)
		// The record is written if, and only if, this claim completes the task.
		check(task.Complete(ctx, tree.Put("/sent/"+string(task.Data), nil)))
	}
	// Output:
	// sending password-reset
	// sending newsletter
	// sending reminder
}

// ZooKeeper's plainest lock needs no recipe: all create the same ephemeral node,
// and those who fail wait for it to go. Unlike a Mutex it is unfair, and each
// release wakes every waiter.
func Example_plainEphemeralLock() {
	ctx, eng, first := demo()
	defer eng.Close()
	second, err := eng.NewSession(ctx)
	check(err)

	acquire := func(sess *session.Session) error {
		w, err := eng.Watch(ctx, "/lock", watch.Node) // before trying, so as to miss no release
		if err != nil {
			return err
		}
		defer w.Close()
		for {
			if _, err := eng.Create(ctx, "/lock", nil, tree.Ephemeral(sess.ID())); !errors.Is(err, tree.ErrNodeExists) {
				return err
			}
			if _, err := w.Next(ctx); err != nil {
				return err
			}
		}
	}

	check(acquire(first))
	var rival sync.WaitGroup
	rival.Go(func() {
		check(acquire(second))
		fmt.Println("the second holds it")
	})
	fmt.Println("the first holds it")
	check(first.Close(ctx))
	rival.Wait()
	// Output:
	// the first holds it
	// the second holds it
}
