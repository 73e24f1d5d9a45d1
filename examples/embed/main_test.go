package main

func Example() {
	main()
	// Output: to 2
}
