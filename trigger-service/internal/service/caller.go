package service

import (
	"context"
	"crypto/sha256"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// Caller is the service as the holder of one token may use it.
type Caller struct {
	*Service
	token resource.Token
}

// Authenticate finds who holds a secret.
func (s *Service) Authenticate(ctx context.Context, secret string) (*Caller, error) {
	token, err := s.store.Read(ctx).TokenHashed(hash(secret))
	if err != nil {
		return nil, err
	}
	if token == nil {
		return nil, refuse(http.StatusUnauthorized, "the token is missing, wrong, revoked or expired")
	}
	return &Caller{Service: s, token: showToken(*token)}, nil
}

// Direct is a caller who has the database's own login, and so needs no token.
func (s *Service) Direct() *Caller {
	return &Caller{Service: s, token: resource.Token{Name: "database login", Role: resource.Admin}}
}

// Me is the caller's token.
func (c *Caller) Me() resource.Token { return c.token }

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// right is what a use case asks of a token.
type right struct {
	role string
	// owners lets in the tokens of end users, who then see only what is theirs.
	owners bool
	// everyJob keeps out the tokens that are limited to some jobs.
	everyJob bool
}

var (
	readOwn    = right{role: resource.Viewer, owners: true}
	readJobs   = right{role: resource.Viewer}
	readAll    = right{role: resource.Viewer, everyJob: true}
	changeOwn  = right{role: resource.Operator, owners: true}
	changeJobs = right{role: resource.Operator}
	changeAll  = right{role: resource.Operator, everyJob: true}
	administer = right{role: resource.Admin, everyJob: true}
)

var roles = []string{resource.Viewer, resource.Operator, resource.Admin}

func (c *Caller) may(r right) error {
	switch {
	case slices.Index(roles, c.token.Role) < slices.Index(roles, r.role):
		return forbidden("this takes the %s role, and the token has %s", r.role, c.token.Role)
	case c.token.Owner != "" && !r.owners:
		return forbidden("an owner's token reaches only that owner's triggers and runs")
	case c.token.Jobs != "" && r.everyJob:
		return forbidden("this takes a token that is not limited to some jobs")
	}
	return nil
}

// Rights is what a caller may do, so that a page offers nothing that would be refused.
type Rights struct{ ReadOwn, ReadJobs, ChangeOwn, ChangeJobs, ChangeAll, Administer bool }

// Rights are those of the caller's token.
func (c *Caller) Rights() Rights {
	has := func(r right) bool { return c.may(r) == nil }
	return Rights{has(readOwn), has(readJobs), has(changeOwn), has(changeJobs), has(changeAll), has(administer)}
}

func forbidden(format string, args ...any) error {
	return refuse(http.StatusForbidden, format, args...)
}

func (c *Caller) covers(jobName string) bool {
	return c.token.Jobs == "" || slices.ContainsFunc(strings.Split(c.token.Jobs, ","), func(pattern string) bool {
		matched, _ := path.Match(strings.TrimSpace(pattern), jobName)
		return matched
	})
}

// owner is the owner that a request is about. To an owner's token, any other owner has nothing.
func (c *Caller) owner(asked string) (owner string, reachable bool) {
	if c.token.Owner == "" {
		return asked, true
	}
	return c.token.Owner, asked == "" || asked == c.token.Owner
}

// ownerFilter is owner for a list, where asking for none means all.
func (c *Caller) ownerFilter(asked string) (owner *string, reachable bool) {
	name, reachable := c.owner(asked)
	if name == "" {
		return nil, reachable
	}
	return &name, reachable
}

func (c *Caller) sees(r *job.Run, j *job.Job) bool {
	return c.covers(j.Name) && (c.token.Owner == "" || r.Owner == c.token.Owner)
}

// job finds a job that exists and that the caller may reach.
func (c *Caller) job(tx *store.Tx, name string, lock store.Lock) (*job.Job, error) {
	j, err := c.jobEver(tx, name, lock)
	if err == nil && j.Deleted {
		return nil, notFound("job %s has been deleted", name)
	}
	return j, err
}

// jobEver also finds a deleted job, for the sake of its history.
func (c *Caller) jobEver(tx *store.Tx, name string, lock store.Lock) (*job.Job, error) {
	found, err := tx.JobsNamed([]string{name}, lock)
	if j := found[name]; err != nil || j != nil && c.covers(name) {
		return j, err
	}
	known := map[string]bool{}
	if c.token.Owner == "" {
		jobs, _ := c.jobs(tx)
		for _, j := range jobs {
			known[j.Name] = true
		}
	}
	return nil, notFound("there is no job %.100q%s", name, suggest.Hint(name, known))
}

// jobs lists by name the jobs that exist and that the caller may reach.
func (c *Caller) jobs(tx *store.Tx) ([]*job.Job, error) {
	jobs, err := tx.AllJobs()
	return slices.DeleteFunc(jobs, func(j *job.Job) bool { return j.Deleted || !c.covers(j.Name) }), err
}

// scope is the jobs that a list may draw on: the one named, or else those that the caller may reach. Nil means all.
func (c *Caller) scope(tx *store.Tx, name string) ([]*job.Job, error) {
	if name != "" {
		j, err := c.jobEver(tx, name, store.NoLock)
		return []*job.Job{j}, err
	}
	if c.token.Jobs == "" {
		return nil, nil
	}
	jobs, err := tx.AllJobs()
	return append([]*job.Job{}, slices.DeleteFunc(jobs, func(j *job.Job) bool { return !c.covers(j.Name) })...), err
}

// scopeIDs is scope for a filter.
func (c *Caller) scopeIDs(tx *store.Tx, name string) ([]int64, error) {
	jobs, err := c.scope(tx, name)
	if err != nil || jobs == nil {
		return nil, err
	}
	return jobIDs(jobs), nil
}

func jobIDs(jobs []*job.Job) []int64 { return each(jobs, func(j *job.Job) int64 { return j.ID }) }
