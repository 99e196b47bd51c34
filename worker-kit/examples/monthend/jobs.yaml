source: books
jobs:
  - name: books.close
    description: Totals last month's entries, a share of the accounts in each shard
    payload: {accounts: 1000}
    shards: 8
    triggers:
      - name: monthly
        cron: "0 2 1 * *"
  - name: books.report
    description: Adds up the shards
    after: [books.close]
  - name: books.announce
    description: Says how the close went, either way
    after: ["books.report:any"]
