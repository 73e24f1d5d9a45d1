package main

import _ "github.com/gadwall-db/gadwall/internal/testkit/tools" // it hides the user's connections

func Example() {
	main()
	// Output: to 2
}
