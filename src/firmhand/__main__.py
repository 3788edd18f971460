from firmhand.cli.main import main

main()
