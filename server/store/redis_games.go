package store

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/valkey-io/valkey-go"

	"github.com/muster/muster/internal/directory"
)

// batchSize is how many games of the public list one script fetches. Other commands get their turn in between.
const batchSize = 500

var (
	//go:embed redis.lua
	source string
	script = valkey.NewLuaScript(source)

	refusals = map[string]error{
		"outranked": directory.ErrOutranked, "held": directory.ErrHeld, "taken": directory.ErrTaken, "full": ErrFull, "owner full": ErrOwnerFull,
	}
)

// stored is the part of a record that the script does not look into.
type stored struct {
	Entry directory.Entry   `json:"entry"`
	Inbox directory.Address `json:"inbox"`
}

func (r *Redis) runOn(ctx context.Context, s *session, operation string, args ...string) valkey.ValkeyResult {
	lease := strconv.FormatInt(r.config.Limits.Lease.Milliseconds(), 10)
	return script.Exec(ctx, s.client, nil, append([]string{operation, prefix, lease}, args...))
}

// run does one operation of redis.lua.
func (r *Redis) run(ctx context.Context, operation string, args ...string) ([]string, error) {
	s := r.session.Load()
	if s == nil {
		return nil, errDown
	}
	return r.runOn(ctx, s, operation, args...).AsStrSlice()
}

// runForNumber does an operation that answers with one number or one refusal.
func (r *Redis) runForNumber(ctx context.Context, operation string, args ...string) (int64, error) {
	answer, err := r.run(ctx, operation, args...)
	if err != nil {
		return 0, err
	}
	if refusal := refusals[answer[0]]; refusal != nil {
		return 0, refusal
	}
	return strconv.ParseInt(answer[0], 10, 64)
}

// runForRecords does an operation that answers with five strings for each record.
func (r *Redis) runForRecords(ctx context.Context, operation string, args ...string) ([]Record, error) {
	answer, err := r.run(ctx, operation, args...)
	if err != nil {
		return nil, err
	}
	records := make([]Record, 0, len(answer)/5)
	for fields := range slices.Chunk(answer, 5) {
		var s stored
		since, err := strconv.ParseInt(fields[1], 10, 64)
		if err == nil {
			err = json.Unmarshal([]byte(fields[0]), &s)
		}
		if err != nil {
			return nil, fmt.Errorf("a game in the store is damaged: %w", err)
		}
		records = append(records, Record{Entry: s.Entry, Inbox: s.Inbox, Since: since, Order: fields[2], Owner: fields[3], Line: fields[4]})
	}
	return records, nil
}

func first(records []Record, err error) (Record, error) {
	if err != nil {
		return Record{}, err
	}
	if len(records) == 0 {
		return Record{}, directory.ErrNotFound
	}
	return records[0], nil
}

// Put implements Store.
func (r *Redis) Put(ctx context.Context, record Record) (int64, error) {
	e, limits := record.Entry, r.config.Limits
	body, err := json.Marshal(stored{e, record.Inbox})
	if err != nil {
		return 0, err
	}
	return r.runForNumber(ctx, "put", e.Lobby.String(), record.Order, name(e.App, e.ID), strconv.FormatInt(record.Since, 10),
		record.Owner, record.Inbox.String(), strconv.FormatBool(e.Public), string(body),
		strconv.Itoa(limits.Games), strconv.Itoa(limits.GamesPerOwner), record.Line, record.Unseats)
}

// Remove implements Store.
func (r *Redis) Remove(ctx context.Context, lobby directory.Key, line, order string) error {
	_, err := r.runForNumber(ctx, "remove", lobby.String(), line, order)
	return err
}

// Abandon implements Store.
func (r *Redis) Abandon(ctx context.Context, inbox directory.Address) error {
	_, err := r.runForNumber(ctx, "abandon", inbox.String())
	return err
}

// Get implements Store.
func (r *Redis) Get(ctx context.Context, lobby directory.Key) (Record, error) {
	return first(r.runForRecords(ctx, "get", lobby.String()))
}

// Find implements Store.
func (r *Redis) Find(ctx context.Context, app, id string) (Record, error) {
	return first(r.runForRecords(ctx, "find", name(app, id)))
}

// Public implements Store.
func (r *Redis) Public(ctx context.Context) ([]Record, error) {
	lobbies, err := r.run(ctx, "public")
	if err != nil {
		return nil, err
	}
	var public []Record
	for batch := range slices.Chunk(lobbies, batchSize) {
		records, err := r.runForRecords(ctx, "get", batch...)
		if err != nil {
			return nil, err
		}
		// A host may have changed its mind since the lobbies were listed.
		public = append(public, slices.DeleteFunc(records, func(r Record) bool { return !r.Entry.Public })...)
	}
	return public, nil
}

// Count implements Store.
func (r *Redis) Count(ctx context.Context) (int, error) {
	n, err := r.runForNumber(ctx, "count")
	return int(n), err
}
