package job_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gadwall-db/gadwall/host/job"
)

func Example() {
	const file = `
job:
  content:
    reader:
      name: streamreader
      parameter:
        sliceRecordCount: 2
        column: [{type: string, value: "${city}"}]
    writer:
      name: streamwriter
`
	j, err := job.Parse("cities.yaml", []byte(file), map[string]string{"city": "Oslo"})
	if err != nil {
		log.Print(err)
		return
	}
	summary, err := j.Run(context.Background(), job.Options{Stdout: os.Stdout})
	fmt.Println(summary.Records, err)
	// Output:
	// Oslo
	// Oslo
	// 2 <nil>
}
