package job

func jsonFileReader(_ *Job, p node) reader {
	files := parseFileSet(p)
	var options, paths []string
	options = appendText(appendText(options, "encoding =", files.encoding), "compress =", files.compress)
	singleLine := p.key("singleLine").boolean(true)
	if !singleLine {
		options = append(options, "single_line = false")
	}
	fields := each(p.key("column").required().list(), parseField)
	for _, c := range fields {
		if c.checkOneOf(c.index.given()); c.index.given() {
			if _, err := parsePath(c.index.text()); err != nil {
				c.index.fail("%w", err)
			}
			paths = append(paths, c.index.text())
		}
	}
	if len(paths) == 0 {
		paths = []string{"$"}
	}

	return func(s *session) ([]*flow, error) {
		existing, err := files.existing(s)
		if err != nil {
			return nil, err
		}
		f, err := s.read("FROM " + call(jsonFiles.Name, append([]string{stringList(existing), stringList(paths)}, options...)...))
		if err != nil {
			return nil, p.wrap(err)
		}
		f.parseFields(fields)
		return []*flow{f}, nil
	}
}
