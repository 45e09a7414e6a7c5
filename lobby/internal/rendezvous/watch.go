package rendezvous

import (
	"context"
	"reflect"
	"slices"
	"sync"
)

// Watch reports all the hosts of q.Group, by key, until ctx ends: whenever they change, and once every
// carrier has been heard from, which complete then says. Calls of report do not overlap.
func (s *Set) Watch(ctx context.Context, q Query, report func(hosts []Lead, complete bool)) {
	var mu sync.Mutex
	var last []Lead
	var wasComplete bool
	finders := s.Find(q)
	leads, heard := make([][]Lead, len(finders)), make([]bool, len(finders))
	update := func(i int, lead Lead) {
		mu.Lock()
		defer mu.Unlock()
		heard[i], leads[i] = true, slices.DeleteFunc(leads[i], func(l Lead) bool { return l.Contact.Key == lead.Contact.Key })
		if !lead.Gone && !lead.Contact.Key.IsZero() {
			leads[i] = append(leads[i], lead)
		}
		// Of one host's leads the first carrier's is kept, which has the addresses if any has.
		hosts := slices.Concat(leads...)
		slices.SortStableFunc(hosts, func(a, b Lead) int { return a.Contact.Key.Compare(b.Contact.Key) })
		hosts = slices.CompactFunc(hosts, func(a, b Lead) bool { return a.Contact.Key == b.Contact.Key })
		complete := !slices.Contains(heard, false)
		if ctx.Err() == nil && (complete != wasComplete || len(hosts)+len(last) > 0 && !reflect.DeepEqual(hosts, last)) {
			last, wasComplete = hosts, complete
			report(slices.Clone(hosts), complete)
		}
	}
	var finding sync.WaitGroup
	for i, find := range finders {
		finding.Go(func() {
			find(ctx, func(lead Lead) { update(i, lead) }, func(error) { update(i, Lead{}) })
			update(i, Lead{})
		})
	}
	finding.Wait()
}
