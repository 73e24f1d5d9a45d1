package outline

// EndsTransaction reports whether the statement is one that begins or ends a transaction.
func (s *Statement) EndsTransaction() bool {
	second := s.tokens.At(1)
	return s.Begins("commit", "end", "abort", "xa") || s.Begins("rollback") && !s.Mentions("to") ||
		s.Begins("begin") && !second.Is("not") || s.Begins("start", "prepare") && second.Is("transaction")
}

// NeedsAutocommit reports whether the statement can be no part of a transaction: the server would
// refuse it there, or first commit what has gone before, as MySQL does for DDL.
func (s *Statement) NeedsAutocommit() bool {
	if !s.flavor.CommitsImplicitly {
		object := s.tokens.At(1)
		return s.Begins("vacuum") || s.Begins("create", "drop", "reindex", "alter") && s.Mentions("concurrently") ||
			s.Begins("create", "drop", "reindex") && object.Is("database", "tablespace") || s.Begins("alter", "reindex") && object.Is("system")
	}
	switch object := s.tokens.From(1).Skip("or", "replace"); {
	case s.Begins("create", "drop"):
		return !object.At(0).Is("temporary", "prepare")
	case s.Begins("set"):
		return object.At(0).Is("password", "default") || s.Mentions("autocommit", "@@autocommit")
	case s.Begins("load"):
		return object.At(0).Is("index")
	case s.Begins("analyze"):
		return s.Mentions("table", "tables")
	}
	return s.Begins("alter", "rename", "truncate", "grant", "revoke", "lock", "unlock", "check", "optimize", "repair", "flush", "reset", "cache",
		"install", "uninstall", "start", "stop", "change", "import")
}

// Targets returns names among which are those of the tables that the statement changes.
func (s *Statement) Targets() (names []Name) {
	ts := s.flavor.Syntax.Code(s.Text)
	for len(ts) > 0 && (s.Begins("with") || !ts[0].Is("select") || s.Begins("select")) {
		name, rest := cutName(ts)
		if ts = rest; len(name) == 0 {
			ts = ts[1:]
		} else {
			names = append(names, name)
		}
	}
	return names
}
