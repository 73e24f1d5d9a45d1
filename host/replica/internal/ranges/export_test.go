package ranges

// PartRows is small in tests, so that every first load has several parts.
const PartRows = 170

func init() { partRows = PartRows }
