from radtune.cli.main import main

raise SystemExit(main())
