package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log"

	"github.com/go-zookeeper/zk"
)

type (
	zkTrial  = goTrial[*zk.Conn]
	zkWorker = worker[*zk.Conn]
	zkOp     = operation[*zk.Conn]
)

var openACL = zk.WorldACL(zk.PermAll)

// bareDriver is go-zookeeper/zk, with its own Lock.
var bareDriver = goLibrary[*zk.Conn]{connect: zkConnect, works: map[string]work[*zk.Conn]{
	"get": zkGet, "set": zkSet, "create": zkCreate, "txn": zkTxn,
	"mutex": zkMutex, "herd": zkMutex, "keyed": zkKeyed, "counter": zkCounter,
}}

func zkConnect(t *zkTrial, server string) (*zk.Conn, error) {
	c, _, err := zk.Connect([]string{server}, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(t.ctx, c.Close) // Its calls take no context.
	t.after(func() error { c.Close(); return nil })
	return c, until(t.ctx, func() (bool, error) { return c.State() == zk.StateHasSession, nil })
}

func zkGet(t *zkTrial) (zkOp, error) {
	return func(w *zkWorker) error {
		data, _, err := w.client.Get(t.Path)
		return expect("bytes read", len(data), t.Size, err)
	}, nil
}

func zkSet(t *zkTrial) (zkOp, error) {
	value := make([]byte, t.Size)
	return func(w *zkWorker) error {
		_, err := w.client.Set(t.Path, value, -1)
		return err
	}, nil
}

func zkCreate(t *zkTrial) (zkOp, error) {
	value := make([]byte, t.Size)
	return func(w *zkWorker) error {
		path, err := w.client.Create(t.Path+"/"+t.fresh(), value, 0, openACL)
		if err != nil {
			return err
		}
		return w.client.Delete(path, -1)
	}, nil
}

func zkTxn(t *zkTrial) (zkOp, error) {
	steps := make([]any, t.Count)
	for i := range steps {
		steps[i] = &zk.SetDataRequest{Path: t.Path, Data: make([]byte, t.Size), Version: -1}
	}
	return func(w *zkWorker) error {
		_, err := w.client.Multi(steps...)
		return err
	}, nil
}

func zkLocked(t *zkTrial, w *zkWorker, path string, limit int) error {
	l := zk.NewLock(w.client, path, openACL)
	if err := l.Lock(); err != nil {
		return err
	}
	return errors.Join(t.section(w, 1, limit), l.Unlock())
}

func zkMutex(t *zkTrial) (zkOp, error) {
	return func(w *zkWorker) error { return zkLocked(t, w, t.Path, 1) }, nil
}

func zkKeyed(t *zkTrial) (zkOp, error) {
	return func(w *zkWorker) error { return zkLocked(t, w, t.Path+"/"+t.fresh(), t.Workers) }, nil
}

func zkCounter(t *zkTrial) (zkOp, error) {
	return func(w *zkWorker) error {
		for {
			data, stat, err := w.client.Get(t.Path)
			if err != nil {
				return err
			}
			next := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(data)+1)
			if _, err := w.client.Set(t.Path, next, stat.Version); !errors.Is(err, zk.ErrBadVersion) {
				return err
			}
		}
	}, nil
}
