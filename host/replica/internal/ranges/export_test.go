package ranges

// PartRows is small in tests, so that a first load has several parts.
const PartRows = 300

func init() { partRows = PartRows }
