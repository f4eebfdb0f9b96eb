from axcrew_tui.cli import main

main()
