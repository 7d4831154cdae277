package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"time"

	"github.com/paddock/paddock/bench/internal/load"
	"github.com/paddock/paddock/engine"
)

// holds fails unless the engine, once it has caught up, has all the keys.
func holds(ctx context.Context, eng *engine.Engine, keys load.Keys) error {
	dir, err := eng.Get(ctx, keys.Dirs[0])
	return errors.Join(err, wantCount(dir.NumChildren, keys.Count))
}

// restart closes the member, which holds r.Keys, and opens it again.
func restart(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	var sheet sheet
	sheet.once("Close", s.eng.Close)
	sheet.once("Open, until a read", func() error {
		eng, err := engine.Open(s.config)
		if err != nil {
			return err
		}
		s.eng = eng
		return holds(ctx, eng, r.Keys)
	})
	return sheet.result()
}

// backup copies r.Keys to a file, and makes a lone member of that.
func backup(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	file, err := os.Create("backup")
	if err != nil {
		return load.Result{}, err
	}
	defer file.Close()
	var sheet sheet
	sheet.once("Backup", func() error { return s.eng.Backup(ctx, file) })
	sheet.do("rewind", func() error { return errOf(file.Seek(0, 0)) })
	var restored *engine.Engine
	sheet.once("Restore and Open, until a read", func() (err error) {
		config := engine.Config{Dir: "restored"}
		if err := engine.Restore(config, bufio.NewReader(file)); err != nil {
			return err
		}
		if restored, err = engine.Open(config); err != nil {
			return err
		}
		return holds(ctx, restored, r.Keys)
	})
	sheet.do("close", func() error { return restored.Close() })
	return sheet.result()
}

// catchUp reports the time from r.From until a new member has r.Keys.
func catchUp(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	err := holds(ctx, s.eng, r.Keys)
	return load.Result{Figures: []load.Figure{load.Took("an empty member catches up", time.Since(r.From))}}, err
}

// changeMembership has an observer become a voter, lead, and leave.
func changeMembership(ctx context.Context, s *system, _ load.Request) (load.Result, error) {
	var sheet sheet
	sheet.once("Promote", func() error { return s.eng.Promote(ctx, s.config.Name) })
	sheet.once("MoveLeader", func() error { return s.eng.MoveLeader(ctx, s.config.Name) })
	sheet.once("Leave", func() error { return s.eng.Leave(ctx) })
	return sheet.result()
}

// mount makes each directory of r.Keys a shard.
func mount(ctx context.Context, s *system, r load.Request) (load.Result, error) {
	return load.Result{}, load.Each(ctx, len(r.Keys.Dirs), 8, func(ctx context.Context, i int) error {
		return s.eng.Mount(ctx, r.Keys.Dirs[i])
	})
}
