package service

// MayReadMetrics refuses a token that is limited to some jobs or to an owner, since metrics cover them all.
func (c *Caller) MayReadMetrics() error { return c.may(readAll) }
