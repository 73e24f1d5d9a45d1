package intent

// A Step is what a statement does to the transaction.
type Step int

// The steps. Most statements take none.
const (
	Begin Step = iota + 1
	Commit
	Rollback
)

// Transacts returns the statement's step, and whether it begins a READ ONLY transaction.
func (s Statement) Transacts() (step Step, readOnly bool) {
	if s.Prepares != "" || s.OnlyExplains() {
		return 0, false
	}
	switch first := s.body.At(0); {
	case first.Is("begin", "start"):
		return Begin, s.body.Has("only")
	case first.Is("commit", "end"):
		return Commit, false
	case first.Is("rollback", "abort"):
		return Rollback, false
	}
	return 0, false
}

// OnlyExplains reports whether the statement is an EXPLAIN that runs nothing.
func (s Statement) OnlyExplains() bool {
	return s.Begins("explain") && !s.Code[:len(s.Code)-len(s.body)].Mentions("analyze", "analyse")
}
