// A clang-tidy plugin that keeps the checks from walking system headers. Their findings there are
// thrown away, yet take most of the time. Where we partially specialize a system template, the
// checks see the specialization but not its instances, which hang from the primary template.

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include <memory>
#include <string>
#include <vector>

namespace {

namespace matchers = clang::ast_matchers;

/// Narrows the scope before any check runs, since some make a walk of their own at the very start.
/// Code that does not compile fails anyway, or is linted again in parts, so none of it is walked.
class narrow_scope final : public clang::ASTConsumer {
 public:
  void HandleTranslationUnit(clang::ASTContext& context) override {
    std::vector<clang::Decl*> own;
    for (clang::Decl* const declaration : context.getTranslationUnitDecl()->decls()) {
      if (!context.getSourceManager().isInSystemHeader(declaration->getLocation())) {
        own.push_back(declaration);
      }
    }
    if (context.getDiagnostics().hasUncompilableErrorOccurred()) {
      own.clear();
    }
    context.setTraversalScope(own);
  }
};

class narrow_scope_action final : public clang::PluginASTAction {
 public:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<narrow_scope>();
  }

  bool ParseArgs(const clang::CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

/// Reports nothing. The matchers' walk copies the scope as it begins, and this then widens it
/// again: a check that follows a call into a system header, and the static analyzer, see all of it.
class own_code_check final : public clang::tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(matchers::MatchFinder* finder) override {
    finder->addMatcher(matchers::decl().bind("any"), this);
  }

  void check(const matchers::MatchFinder::MatchResult& result) override {
    if (narrow_ && result.Nodes.getNodeAs<clang::TranslationUnitDecl>("any") == nullptr) {
      result.Context->setTraversalScope({result.Context->getTranslationUnitDecl()});
      narrow_ = false;
    }
  }

 private:
  bool narrow_ = true;
};

class own_code_module final : public clang::tidy::ClangTidyModule {
 public:
  void addCheckFactories(clang::tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<own_code_check>("sharded-own-code");
  }
};

// NOLINTBEGIN(cert-err58-cpp): a static object is how a plugin makes itself known.
const clang::FrontendPluginRegistry::Add<narrow_scope_action> action("sharded-own-code", "");
const clang::tidy::ClangTidyModuleRegistry::Add<own_code_module> checks("sharded", "");
// NOLINTEND(cert-err58-cpp)

}  // namespace
